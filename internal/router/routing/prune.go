package routing

import (
	"context"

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
