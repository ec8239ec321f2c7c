package model

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/problem"
	"github.com/serin-dev/serin/internal/release"
)

// Kinds is a set of the kinds of object that the controller caches.
type Kinds int

// The kinds.
const (
	TargetKind Kinds = 1 << iota
	PrimaryKind
	RouteKind
	AllKinds = TargetKind | PrimaryKind | RouteKind
)

// Whole lets a reconcile make all of its writes.
const Whole = 1 << 20

// controller is what the controller's process holds.
type controller struct {
	target, primary Workload
	route           Route
	calls           []call
	wake            time.Time
	draft           *release.Draft
	restored        v1beta1.Revision
}

type call struct {
	release.Call
	began, doneAt time.Time
	result        *release.Result
}

// Kill replaces the controller's process with a new one.
func (c *Cluster) Kill() {
	c.controller = controller{}
	c.Refresh(AllKinds)
}

// Refresh brings part of the controller's cache up to date.
func (c *Cluster) Refresh(kinds Kinds) {
	if kinds&TargetKind != 0 {
		c.target = c.Target
	}
	if kinds&PrimaryKind != 0 {
		c.primary = c.Primary
	}
	if kinds&RouteKind != 0 {
		c.route = c.Route
	}
}

// Idle reports whether the controller has no timer set and no call in flight.
func (c *Cluster) Idle() bool { return c.wake.IsZero() && len(c.calls) == 0 }

// FinishCalls answers the calls whose time has come, and reports whether there were any.
func (c *Cluster) FinishCalls() bool {
	finished := false
	for i := range c.calls {
		if call := &c.calls[i]; call.result == nil && !call.doneAt.After(c.Now) {
			call.result = new(c.Answer(call.Call))
			call.result.At, finished = call.began, true
		}
	}
	return finished
}

func (c *Cluster) observe() (release.Spec, release.Observation) {
	spec, err := release.Compile(c.Canary, c.Abilities)
	obs := release.Observation{
		Workloads: release.Workloads{
			Target: c.target.observe(), Primary: c.primary.observe(), Stored: c.Stored,
			Autoscaled: c.Canary.Spec.AutoscalerRef != nil,
			Images:     []string{"shop:" + string(c.target.Revision)},
			Hash:       fmt.Sprint(c.target.Revision, "/", c.Library),
		},
		Apex: c.Apex, Restored: c.restored,
		Route: release.Route{
			Exists: c.route.Exists, Weight: c.route.Written.Weight, Mirror: c.route.Written.Mirror,
			Acceptance: c.route.Reports, HandedBack: c.route.HandedBack,
		},
		Problem: cmp.Or(c.Problem, problem.From(err)),
		Results: map[release.CallID]release.Result{},
		Nonce:   uint64(c.Now.Unix()), //nolint:gosec // The clock starts after 1970.
	}
	for pods, w := range map[*release.Pods]Workload{&obs.Target: c.Target, &obs.Primary: c.Primary} {
		if slices.Contains(w.Broken, w.Revision) && release.WantsTrouble(c.Canary.Status, *pods, c.Now) {
			pods.Trouble = w.Trouble
		}
	}
	if !c.route.seen && c.route.Reports == release.Accepted {
		obs.Route.Acceptance = release.Pending
	}
	for _, call := range c.calls {
		if call.result != nil {
			obs.Results[call.ID] = *call.result
		}
	}
	if c.Evidence != nil {
		obs.Evidence = c.Evidence()
	}
	if len(c.Commands) > 0 {
		obs.Command = &c.Commands[0]
	}
	return spec, obs
}

// Reconcile decides on the cached view, and makes at most so many writes, as if
// a conflict or a kill had stopped the others. It reports whether it wrote.
func (c *Cluster) Reconcile(writes int) bool {
	if c.Gone {
		return false
	}
	spec, obs := c.observe()
	decision := c.decide(spec, obs)
	before := c.Writes
	write := func(needed bool, do func()) {
		if needed && c.Writes-before < writes {
			c.Writes++
			do()
		}
	}
	if decision.Changed && writes == 0 {
		return false
	}
	write(decision.Changed, func() { c.Canary.Status = decision.Status })
	c.OnDecision(decision)
	c.wake = decision.Wake
	c.syncCalls(decision.Calls)
	if spec.Deleting && !decision.Finalizer {
		write(true, func() { c.Gone, c.controller = true, controller{} })
		return c.Gone
	}
	c.writeRouting(decision.Want, write)
	c.writeWorkloads(decision.Want.WorkloadWant, write)
	last := c.Canary.Status.LastCommand
	write(obs.Command != nil && last != nil && last.UID == obs.Command.UID, func() { c.Commands = c.Commands[1:] })
	return c.Writes > before
}

func (c *Cluster) decide(spec release.Spec, obs release.Observation) release.Decision {
	decision := release.Decide(spec, c.draft.Resume(c.Canary.Status), obs, c.Now)
	c.draft = c.draft.Next(c.Canary.Status, &decision, c.Busy, c.Now)
	return decision
}

func (c *Cluster) syncCalls(wanted []release.Call) {
	var calls []call
	for _, want := range wanted {
		if i := slices.IndexFunc(c.calls, func(running call) bool { return running.ID == want.ID }); i >= 0 {
			calls = append(calls, c.calls[i])
		} else {
			calls = append(calls, call{Call: want, began: c.Now, doneAt: c.Now.Add(c.Latency)})
		}
	}
	c.calls = calls
}

type writer func(needed bool, do func())

func (c *Cluster) writeRouting(want release.Want, write writer) {
	route := &c.Route
	if traffic := want.Traffic; traffic != nil {
		write(!c.route.Exists || !reflect.DeepEqual(c.route.Written, *traffic), func() {
			route.Exists, route.Written, route.seen = true, *traffic, false
			c.Refresh(RouteKind)
		})
	}
	write(want.Apex == release.SideTarget && c.Apex == release.SideTarget && !route.HandedBack, func() {
		route.HandedBack = true
		c.Refresh(RouteKind)
	})
	write(want.Services && want.Apex != release.SideNone && want.Apex != c.Apex, func() { c.Apex = want.Apex })
}

func (c *Cluster) writeWorkloads(want release.WorkloadWant, write writer) {
	target, primary := c.target, c.primary
	for _, revision := range want.Keep {
		write(!c.NoStoring && !slices.Contains(c.Stored, revision) && (target.Revision == revision || primary.Revision == revision), func() {
			c.Stored = append(slices.Clone(c.Stored), revision)
		})
	}
	for _, revision := range want.Prune {
		if i := slices.Index(c.Stored, revision); i >= 0 {
			write(true, func() { c.Stored = slices.Delete(slices.Clone(c.Stored), i, i+1) })
		}
	}
	// A guarded write to an object that has moved on is a conflict.
	edit := func(kind Kinds, live *Workload, seen Workload, guarded, needed bool, do func(*Workload)) {
		write(needed && live.Exists == seen.Exists && (!guarded || live.version == seen.version), func() {
			live.Edit(do)
			c.Refresh(kind)
		})
	}

	stored := slices.Contains(c.Stored, want.Primary)
	edit(PrimaryKind, &c.Primary, primary, true, stored && (!primary.Exists || primary.Revision != want.Primary), func(w *Workload) {
		if !w.Exists {
			w.Exists, w.Replicas = true, cmp.Or(want.PrimaryReplicas, target.Replicas, 1)
		}
		w.Revision = want.Primary
	})
	size := primary.Replicas
	if want.Resize {
		size = want.PrimaryReplicas
	}
	size = max(size, want.PrimaryFloor)
	edit(PrimaryKind, &c.Primary, primary, false, primary.Exists && size != primary.Replicas, func(w *Workload) { w.Replicas = size })

	paused, revision := *cmp.Or(want.TargetPaused, &target.Paused), target.Revision
	if c.restored = ""; slices.Contains(c.Stored, want.Restore) {
		if revision = want.Restore; c.Mutate != nil {
			revision = c.Mutate(revision)
		}
	}
	edit(TargetKind, &c.Target, target, true, target.Exists && (paused != target.Paused || revision != target.Revision), func(w *Workload) {
		w.Paused, w.Revision, c.restored = paused, revision, want.Restore
	})
	replicas := *cmp.Or(want.TargetReplicas, &target.Replicas)
	edit(TargetKind, &c.Target, target, false, !c.NoScaling && target.Exists && replicas != target.Replicas, func(w *Workload) { w.Replicas = replicas })
}
