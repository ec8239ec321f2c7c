package registry

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/router"
	"github.com/serin-dev/serin/internal/router/routing"
)

// Evict applies -no-cross-namespace-refs to the routes of a routing that is not
// being written, as a former one or a suspended Canary's. Their traffic stays as it is.
func Evict(ctx context.Context, in router.Input, of v1beta1.Routing, opts router.Options) (router.Plan, error) {
	if !opts.NoCrossNamespaceRefs {
		return router.Plan{}, nil
	}
	g, err := gateFor(of.Provider, opts)
	if err != nil {
		return router.Plan{}, nil
	}
	in.Canary = asRouted(in.Canary, of)
	return g.evict(ctx, in)
}

// evict takes other namespaces' parents and hosts out of the routes as they
// stand, which confine cannot do where no route is made from the spec.
func (g gate) evict(ctx context.Context, in router.Input) (router.Plan, error) {
	routes, ok := g.inner.(*routing.Router)
	if !ok || !g.options.NoCrossNamespaceRefs {
		return router.Plan{}, nil
	}
	whole := in.Canary
	in.Canary = outline(whole)
	changes, err := routes.Prune(ctx, in, func(spec routing.Object) error { return dropForeign(ctx, in.Local, whole, spec) })
	return router.Plan{Mesh: changes}, ignoreProblem(err)
}

// dropForeign edits the spec of a Gateway API route, a VirtualService or a TrafficSplit.
func dropForeign(ctx context.Context, reader client.Reader, c *v1beta1.Canary, spec routing.Object) error {
	if parents := routing.Items(spec, "parentRefs"); len(parents) > 0 {
		routing.SetItems(spec, slices.DeleteFunc(parents, func(parent routing.Object) bool {
			return isForeignParent(c, v1beta1.ParentRef{Kind: routing.Text(parent, "kind"), Namespace: routing.Text(parent, "namespace")})
		}), "parentRefs")
	}
	// Whether "*" reaches the mesh depends on the route's own gateways, which the spec may have left.
	live := &v1beta1.Canary{ObjectMeta: c.ObjectMeta}
	live.Spec.Service.Gateways, _, _ = unstructured.NestedStringSlice(spec, "gateways")
	for _, rule := range slices.Concat(routing.Items(spec, "http"), routing.Items(spec, "tcp")) {
		for _, match := range routing.Items(rule, "match") {
			gateways, _, _ := unstructured.NestedStringSlice(match, "gateways")
			live.Spec.Service.Match = append(live.Spec.Service.Match, v1beta1.ServiceMatch{Gateways: gateways})
		}
	}
	// A TrafficSplit's spec names no gateways, so its root is judged as confine judges it.
	if foreign, err := isForeignHost(ctx, reader, c, routing.Text(spec, "service")); err != nil {
		return err
	} else if foreign {
		spec["service"] = c.ApexName()
	}
	for _, field := range []string{"hosts", "hostnames"} {
		hosts, _ := spec[field].([]any)
		own := []any{}
		for _, host := range hosts {
			if foreign, err := isForeignHost(ctx, reader, live, fmt.Sprint(host)); err != nil {
				return err
			} else if !foreign {
				own = append(own, host)
			}
		}
		if len(own) < len(hosts) {
			spec[field] = own
		}
		if len(own) == 0 && len(hosts) > 0 {
			delete(spec, "parentRefs")
		}
	}
	return nil
}
