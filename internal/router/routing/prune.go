package routing

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/serin-dev/serin/internal/kube"
	"github.com/serin-dev/serin/internal/router"
)

// Prune lets drop edit the spec of each generated route as it stands. Unlike
// Plan, it works for a Canary from which no route can be made.
func (r *Router) Prune(ctx context.Context, in router.Input, drop func(spec Object) error) ([]kube.Change, error) {
	routes, err := r.carriers(ctx, in)
	if err != nil {
		return nil, err
	}
	var changes []kube.Change
	for _, route := range routes {
		edited := route.live.DeepCopy()
		spec, ok := edited.Object["spec"].(Object)
		if !ok || markOf(in.Canary, edited) == markEdited {
			continue
		}
		if err := drop(spec); err != nil {
			return nil, err
		}
		changes = append(changes, kube.Edit(route.live, edited)...)
	}
	return changes, nil
}

// dropPruned removes a list of hosts that Prune has edited and the spec no longer
// has. It now belongs to that patch, so an apply that omits it leaves it in place.
func dropPruned(desired, live *unstructured.Unstructured) []kube.Change {
	const field = "hostnames"
	if wanted, _, _ := unstructured.NestedStringSlice(desired.Object, "spec", field); len(wanted) > 0 || !kube.Patched(live, "spec", field) {
		return nil
	}
	edited := live.DeepCopy()
	unstructured.RemoveNestedField(edited.Object, "spec", field)
	return kube.Edit(live, edited)
}
