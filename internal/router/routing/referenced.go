package routing

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/kube"
	"github.com/serin-dev/serin/internal/problem"
	"github.com/serin-dev/serin/internal/release"
	"github.com/serin-dev/serin/internal/router"
)

// MissingRoute is the reason for a reference to a route or an Ingress that does not exist.
const MissingRoute problem.Reason = "MissingRoute"

// referenced is a user's route, with the Service ports whose backends move.
type referenced struct {
	found
	field string
	// ports is nil when all move.
	ports []int32
}

func (r *Router) editable(ref v1beta1.RouteRef) *Format {
	for _, format := range r.Editable {
		if format.Kind.Kind == ref.Kind && (ref.APIVersion == "" || strings.HasPrefix(ref.APIVersion, format.Kind.Group+"/")) {
			return format
		}
	}
	return nil
}

// findReferenced reads each route of service.routeRefs once, however often it is named.
func (r *Router) findReferenced(ctx context.Context, in router.Input) ([]referenced, error) {
	if len(r.Editable) == 0 {
		return nil, RefuseRouteRefs(in.Canary, r.Provider)
	}
	var routes []referenced
	for i, ref := range in.Canary.Spec.Service.RouteRefs {
		route, err := r.findOne(ctx, in, ref, fmt.Sprintf("spec.service.routeRefs[%d]", i))
		if err != nil {
			return nil, err
		}
		at := slices.IndexFunc(routes, func(other referenced) bool { return other.is(route.Ref) })
		if at < 0 {
			routes = append(routes, route)
			continue
		}
		if earlier := routes[at]; earlier.ports == nil || route.ports == nil || slices.Contains(earlier.ports, route.ports[0]) {
			return nil, problem.New(ConflictBackendRefPort, "%s and %s name the same port of Service %s in %s %s: remove one",
				earlier.field, route.field, in.Canary.ApexName(), ref.Kind, ref.Name)
		}
		routes[at].ports = append(routes[at].ports, route.ports...)
	}
	return routes, nil
}

func (r *Router) findOne(ctx context.Context, in router.Input, ref v1beta1.RouteRef, field string) (referenced, error) {
	format := r.editable(ref)
	if format == nil {
		var kinds []string
		for _, format := range r.Editable {
			kinds = append(kinds, format.Kind.GroupKind().String())
		}
		return referenced{}, Unsupported(fmt.Sprintf("%s, a %s,", field, strings.TrimSpace(ref.APIVersion+" "+ref.Kind)),
			"provider "+r.Provider, "name a "+strings.Join(kinds, " or a "))
	}
	route, err := Ref{format, ref.Name}.find(ctx, in)
	if err != nil {
		return referenced{}, err
	}
	if route.live == nil {
		return referenced{}, problem.New(MissingRoute, "%s: %s %s does not exist: create it, or remove the reference", field, ref.Kind, ref.Name)
	}
	one := referenced{found: route, field: field}
	if ref.Port != nil {
		port, err := resolvePort(ctx, in, *ref.Port, field+".port")
		if err != nil {
			return referenced{}, err
		}
		one.ports = []int32{port}
	}
	if len(one.moving(in.Canary)) == 0 {
		return referenced{}, problem.New(MissingBackendRef, "%s: %s %s has no backend for Service %s%s: add one, or remove the reference",
			field, ref.Kind, ref.Name, in.Canary.ApexName(), onPort(one.ports))
	}
	return one, nil
}

func onPort(ports []int32) string {
	if len(ports) == 0 {
		return ""
	}
	return fmt.Sprintf(" on port %d", ports[0])
}

func (r referenced) moves(c *v1beta1.Canary) func(slot) bool {
	return func(s slot) bool {
		port := r.port(s.backend)
		if port == 0 {
			port = c.Spec.Service.Port
		}
		return r.forService(c, s) && (r.ports == nil || slices.Contains(r.ports, port))
	}
}

func (r referenced) moving(c *v1beta1.Canary) []slot {
	var slots []slot
	for _, rule := range r.rules(r.live) {
		slots = append(slots, r.slots(c, rule)...)
	}
	moves := r.moves(c)
	return slices.DeleteFunc(slots, func(s slot) bool { return !moves(s) })
}

// observeReferenced reads what is live even where a reference is at fault, so
// that such a fault cannot hide traffic that the canary still has.
func (r *Router) observeReferenced(ctx context.Context, in router.Input) (release.Route, error) {
	routes, err := r.findReferenced(ctx, in)
	if problem.From(err) != nil && !kube.IsMissingCRD(err) {
		var carriers []found
		carriers, err = r.carriers(ctx, in)
		for _, route := range carriers {
			routes = append(routes, referenced{found: route})
		}
	}
	var seen []release.Route
	for _, route := range routes {
		acceptance, message := route.report(in.Canary, route.live)
		for _, s := range route.moving(in.Canary) {
			if s.weight > 0 && (s.canary != nil || route.field != "") {
				seen = append(seen, release.Route{
					Exists: s.canary != nil, Weight: Share(s.weight-s.canaryWeight, s.canaryWeight),
					Acceptance: acceptance, Message: message,
				})
			}
		}
	}
	return Combine(seen), err
}

func (r *Router) planReferenced(ctx context.Context, in router.Input, traffic v1beta1.Traffic) (router.Plan, error) {
	if len(traffic.Match) > 0 || traffic.Mirror {
		return router.Plan{}, Unsupported("matching or mirroring", "spec.service.routeRefs", "use weights, or let Serin generate the route")
	}
	routes, err := r.findReferenced(ctx, in)
	if err != nil {
		return router.Plan{}, err
	}
	plan := router.Plan{Warnings: Ignored(in.Canary, "spec.service.routeRefs", "trafficPolicy", "routeKind")}
	for _, route := range routes {
		warnings, err := route.checkBackends(ctx, in)
		if err != nil {
			return router.Plan{}, err
		}
		edited := route.live.DeepCopy()
		route.shift(in.Canary, edited, route.moves(in.Canary), traffic.Weight)
		edited.SetLabels(Union(edited.GetLabels(), map[string]string{markKey(in.Canary): markEdited}))
		disown(in.Canary, edited)
		plan.Mesh = append(plan.Mesh, kube.Edit(route.live, edited)...)
		plan.Warnings = append(plan.Warnings, warnings...)
	}
	return plan, nil
}

// shift splits the backends that move, restores those that no longer do, and
// notes the author's weights on the route.
func (f *Format) shift(c *v1beta1.Canary, route *unstructured.Unstructured, moves func(slot) bool, percent int32) {
	var earlier, memos []memo
	if json.Unmarshal([]byte(route.GetAnnotations()[markKey(c)]), &earlier) != nil {
		earlier = nil
	}
	for _, rule := range f.rules(route) {
		var slots []slot
		slots, earlier = f.recall(c, rule, earlier)
		switch {
		case slices.ContainsFunc(slots, moves):
			backends := f.split(c, slots, moves, percent)
			SetItems(rule, backends, f.Backends...)
			memos = append(memos, f.remember(slots, backends))
		case slices.ContainsFunc(slots, func(s slot) bool { return s.canary != nil }):
			SetItems(rule, f.unsplit(c, slots), f.Backends...)
		}
	}
	DropAnnotations(route, markKey(c))
	if note, err := json.Marshal(memos); err == nil && len(memos) > 0 {
		route.SetAnnotations(Union(route.GetAnnotations(), map[string]string{markKey(c): string(note)}))
	}
}

func unmark(c *v1beta1.Canary, route *unstructured.Unstructured) {
	labels := route.GetLabels()
	delete(labels, markKey(c))
	route.SetLabels(Union(labels))
}
