package routing

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/kube"
	"github.com/serin-dev/serin/internal/problem"
	"github.com/serin-dev/serin/internal/release"
	"github.com/serin-dev/serin/internal/router"
)

// Product renders one product's routing objects.
type Product interface {
	// Routes names the routes to generate, the main one first. It does not
	// refuse a Canary, since traffic must be readable whatever the spec says.
	Routes(ctx context.Context, in router.Input) ([]Ref, error)
	// Abilities says what the generated routes can do.
	Abilities(ctx context.Context, in router.Input) (release.Abilities, error)
	// Render returns the routes for the traffic, or refuses what it cannot express.
	Render(ctx context.Context, in router.Input, routes []Ref, traffic v1beta1.Traffic) (Rendering, error)
}

// Supporter is a Product whose routes need other objects, also with service.routeRefs.
type Supporter interface {
	// Support returns those objects, which are written ahead of the routes.
	Support(ctx context.Context, in router.Input) (Rendering, error)
}

// Adopter is a Product that takes over a user's route of the apex's name.
type Adopter interface {
	// Adopt notes in desired how live was before, and reports whether it may be replaced.
	Adopt(c *v1beta1.Canary, desired, live *unstructured.Unstructured) bool
	// Restore returns an adopted route to how it was, and reports whether it is one.
	Restore(c *v1beta1.Canary, route *unstructured.Unstructured) bool
}

// Ref names a generated route.
type Ref struct {
	*Format
	Name string
}

// One returns the Routes of a Product that has a single route.
func (f *Format) One(name string) ([]Ref, error) { return []Ref{{f, name}}, nil }

// WeightsOnly is the Abilities of a Product that can do nothing but split.
type WeightsOnly struct{}

// Abilities implements Product.
func (WeightsOnly) Abilities(context.Context, router.Input) (release.Abilities, error) {
	return release.Abilities{Weights: true}, nil
}

// Rendering is a Product's objects.
type Rendering struct {
	Objects  []*unstructured.Unstructured
	Warnings []string
}

// Rendered returns a Rendering.
func Rendered(warnings []string, objects ...*unstructured.Unstructured) (Rendering, error) {
	return Rendering{Objects: objects, Warnings: warnings}, nil
}

// Router is the router.Router of a Product.
type Router struct {
	Product  Product
	Provider string
	Options  router.Options
	// Kinds lists the formats in which a change of spec can leave a route behind.
	Kinds []*Format
	// Editable is set when service.routeRefs may name routes of those kinds.
	Editable bool
	// Overlay is set when the apex is reached without the generated routes, so
	// that a hand-back deletes them.
	Overlay bool
	// ClusterScoped is set when the routes may have no namespace, and so no owner.
	ClusterScoped bool
}

func usesRouteRefs(c *v1beta1.Canary) bool { return len(c.Spec.Service.RouteRefs) > 0 }

// Abilities implements router.Router. It plans every kind of traffic that the
// Canary will ask for, so that nothing is refused in the middle of a release.
func (r *Router) Abilities(ctx context.Context, in router.Input) (release.Abilities, error) {
	if usesRouteRefs(in.Canary) {
		_, err := r.plan(ctx, in, v1beta1.Traffic{})
		return release.Abilities{Weights: true, Lacks: "spec.service.routeRefs"}, err
	}
	abilities, err := r.Product.Abilities(ctx, in)
	if err != nil {
		return abilities, err
	}
	if abilities.Lacks == "" {
		abilities.Lacks = "provider " + r.Provider
	}
	for _, traffic := range trials(in.Canary, abilities) {
		if _, err := r.plan(ctx, in, traffic); err != nil {
			return abilities, err
		}
	}
	return abilities, nil
}

func trials(c *v1beta1.Canary, abilities release.Abilities) []v1beta1.Traffic {
	mirror := c.Spec.Analysis.Mirror
	for _, step := range c.Spec.Analysis.Steps {
		mirror = mirror || step.Mirror
	}
	all := []v1beta1.Traffic{{Mirror: mirror && abilities.Mirror}}
	if abilities.Match {
		for _, matches := range AllMatches(c) {
			all = append(all, v1beta1.Traffic{Weight: 100, Match: matches})
		}
	}
	return all
}

// Observe implements router.Router.
func (r *Router) Observe(ctx context.Context, in router.Input) (release.Route, error) {
	if usesRouteRefs(in.Canary) {
		return r.observeReferenced(ctx, in)
	}
	routes, err := r.findRoutes(ctx, in)
	if err != nil {
		return release.Route{}, err
	}
	var seen []release.Route
	for _, route := range routes {
		var one release.Route
		if route.live != nil && route.Generated(in.Canary, route.live) {
			one.Weight, one.Exists = route.generatedWeight(in.Canary, route.live)
			one.Mirror = route.mirrors(in.Canary, route.live)
			one.Acceptance, one.Message = route.report(in.Canary, route.live)
		}
		seen = append(seen, one)
	}
	return Combine(seen), nil
}

// Plan implements router.Router.
func (r *Router) Plan(ctx context.Context, in router.Input, traffic v1beta1.Traffic) (router.Plan, error) {
	if traffic.Weight > 0 || traffic.Mirror {
		return r.plan(ctx, in, traffic)
	}
	// An A/B test's rules stay between releases, with nothing for the canary.
	if matches := in.Canary.Spec.Analysis.Match; len(matches) > 0 {
		if plan, err := r.plan(ctx, in, v1beta1.Traffic{Match: matches}); problem.From(err) == nil {
			return plan, err
		}
	}
	plan, err := r.plan(ctx, in, v1beta1.Traffic{})
	if problem.From(err) != nil {
		return r.retreat(ctx, in, err)
	}
	return plan, err
}

func (r *Router) plan(ctx context.Context, in router.Input, traffic v1beta1.Traffic) (router.Plan, error) {
	support, err := r.planSupport(ctx, in)
	if err != nil {
		return router.Plan{}, err
	}
	planRoutes := r.planGenerated
	if usesRouteRefs(in.Canary) {
		planRoutes = r.planReferenced
	}
	routes, err := planRoutes(ctx, in, traffic)
	if err != nil {
		return router.Plan{}, err
	}
	leftovers, err := r.sweep(ctx, in)
	if err != nil {
		return router.Plan{}, err
	}
	applier, _ := r.Product.(Applier)
	unapplied, err := Unapplied(ctx, in, r.Provider, applier)
	if err != nil {
		return router.Plan{}, err
	}
	return router.Plan{
		Mesh:     slices.Concat(support.Mesh, routes.Mesh, leftovers),
		Warnings: slices.Concat(support.Warnings, routes.Warnings, unapplied),
	}, nil
}

// retreat returns traffic to the primary in whatever routes exist, for a
// Canary whose spec is refused. With no such route it returns the refusal.
func (r *Router) retreat(ctx context.Context, in router.Input, refusal error) (router.Plan, error) {
	routes, err := r.carriers(ctx, in)
	if err != nil {
		return router.Plan{}, err
	}
	if len(routes) == 0 {
		return router.Plan{}, refusal
	}
	var changes []kube.Change
	for _, route := range routes {
		edited := route.live.DeepCopy()
		if markOf(in.Canary, edited) == markEdited {
			route.shift(in.Canary, edited, isSplit, 0)
		} else if weight, _ := route.generatedWeight(in.Canary, edited); weight > 0 || route.mirrors(in.Canary, edited) {
			route.retreat(in.Canary, edited)
		}
		changes = append(changes, kube.Edit(route.live, edited)...)
	}
	return router.Plan{Mesh: changes}, nil
}

// urgency orders acceptances by which one a set of routes or parents reports.
var urgency = map[release.Acceptance]int{release.Accepted: 1, release.Unreported: 2, release.Pending: 3, release.Rejected: 4}

// Combine returns the state of routes that should agree. Where they do not, it
// gives the most traffic that the canary has on any.
func Combine(routes []release.Route) release.Route {
	if len(routes) == 0 {
		return release.Route{}
	}
	all := routes[0]
	for _, route := range routes[1:] {
		all.Exists = all.Exists && route.Exists && route.Weight == all.Weight && route.Mirror == all.Mirror
		all.Weight, all.Mirror = max(all.Weight, route.Weight), all.Mirror || route.Mirror
		if urgency[route.Acceptance] > urgency[all.Acceptance] {
			all.Acceptance, all.Message = route.Acceptance, route.Message
		}
	}
	return all
}
