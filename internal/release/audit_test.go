package release_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/release"
	"github.com/serin-dev/serin/internal/release/model"
)

// audit holds the promises. It goes by what the model's pods and proxy did,
// and not by what the status says of them.
type audit struct {
	*world
	t       *testing.T
	repeat  string
	endings map[v1beta1.Outcome]int
	history []string

	// trusted holds the revisions that passed a check or were forced through.
	trusted map[v1beta1.Revision]bool
	// template is what the user last gave the target.
	template v1beta1.Revision
	// licences counts the pushes and commands that may each start one release.
	licences int
	obeyed   map[string]bool

	written v1beta1.Traffic
	apex    release.Side
	apexAt  time.Time
	last    v1beta1.CanaryStatus
}

func newAudit(t *testing.T, w *world, repeat string, endings map[v1beta1.Outcome]int) *audit {
	a := &audit{
		world: w, t: t, repeat: repeat, endings: endings, template: w.Target.Revision,
		trusted: map[v1beta1.Revision]bool{w.Target.Revision: true}, obeyed: map[string]bool{},
	}
	w.OnDecision, w.OnRemoval = a.decided, a.removed
	w.Answer = func(call release.Call) release.Result {
		result := w.answer(call)
		if values := result.Readings[0].Values; call.ID.Hook == v1beta1.HookRollout && result.Passed && slices.Equal(values, []float64{100}) {
			a.trusted[w.Target.Pods[0].Revision] = true
		}
		return result
	}
	return a
}

func (a *audit) log(format string, args ...any) {
	a.history = append(a.history, a.Now.Format("04:05.000 ")+fmt.Sprintf(format, args...))
}

func (a *audit) require(holds bool, format string, args ...any) {
	if holds {
		return
	}
	a.t.Fatalf("%s (repeat with %s)\n%s\ntarget %+v\nprimary %+v\nroute %+v\nrelease %+v", fmt.Sprintf(format, args...), a.repeat,
		strings.Join(a.history[max(len(a.history)-30, 0):], "\n"), a.Target, a.Primary, a.Route, a.Canary.Status.Release)
}

func (a *audit) pushed(revision v1beta1.Revision) {
	a.template = revision
	a.licences++
}

func (a *audit) mayServe(revision v1beta1.Revision) {
	a.require(a.trusted[revision], "promises 2 and 3: %s serves for good, though it passed no check", revision)
}

func (a *audit) decided(decision release.Decision) {
	a.afterMove()
	status := decision.Status
	for _, event := range decision.Events {
		a.log("%s: %s", event.Reason, event.Message)
		if event.Ending != nil {
			a.endings[event.Ending.Outcome]++
		}
		if event.Reason == release.ReasonHandedBack && a.Primary.Available(a.Now) > 0 {
			a.require(a.Now.Sub(a.apexAt) >= a.Canary.Drain(), "promise 1: the primary was given up before it had drained")
		}
		if event.Reason != release.ReasonCommandAccepted {
			continue
		}
		command := status.LastCommand
		a.require(!a.obeyed[string(command.UID)], "promise 4: command %s ran twice", command.UID)
		a.obeyed[string(command.UID)] = true
		switch {
		case command.Action == v1beta1.ActionRetry:
			a.licences++
		case command.Action == v1beta1.ActionPromote && status.Release != nil:
			a.trusted[status.Release.Revision] = true
		}
	}
	for _, event := range decision.Events {
		if event.Reason == release.ReasonNewRevision {
			a.licences--
			a.require(a.licences >= 0, "promises 4, 5 and 7: a release began that nobody asked for")
		}
	}
	if now, was := status.Release, a.last.Release; now != nil && was != nil && now.Number == was.Number {
		a.require(now.Step >= was.Step || now.Plan != was.Plan, "promises 4 and 5: the release went back from step %d to %d", was.Step, now.Step)
	}
	if status.Phase == v1beta1.PhaseFailed && a.last.Phase != v1beta1.PhaseFailed && a.Route.Written.Weight > 0 {
		a.require(status.Release.Stage == v1beta1.StageStranded, "Failed was written before traffic was back")
	}
	a.last = status
}

// removed is promise 1 for pods that go away.
func (a *audit) removed(w *model.Workload) {
	if w == &a.Primary {
		a.require(w.Available(a.Now) > 0 || a.Route.Live.Weight == 100, "promise 1: the primary lost its last pod under traffic")
		return
	}
	grace := a.Canary.Drain() - model.ProxyLag
	live, written := a.Route.Live, a.Route.Written
	a.require(live.Weight+written.Weight == 0 && !live.Mirror && !written.Mirror, "promise 1: a canary pod was removed under traffic")
	a.require(a.Now.Sub(a.Route.LiveSince) >= grace, "promise 1: a canary pod was removed before it had drained")
	a.require(a.Apex == release.SidePrimary && a.Now.Sub(a.apexAt) >= a.Canary.Drain(), "promise 1: a pod behind the apex was removed")
}

func (a *audit) afterMove() {
	canary, primary := a.Target.Available(a.Now), a.Primary.Available(a.Now)
	was, now := a.written, a.Route.Written
	if now.Weight > was.Weight {
		a.require(canary > 0, "promise 1: traffic moved to a canary with no ready pod")
		enough := len(now.Match) > 0 || a.Abilities.ByReplicas || 100*canary >= now.Weight*min(primary, a.Primary.Replicas)
		a.require(enough, "promise 1: %d%% moved to %d pods, beside %d of the primary", now.Weight, canary, primary)
	}
	if now.Weight < was.Weight {
		a.require(primary > 0, "promise 1: traffic moved to a primary with no ready pod")
	}
	if a.Apex != a.apex {
		a.require(a.Apex == release.SidePrimary && primary > 0 || canary > 0, "promise 1: the apex moved to no ready pod")
		a.apex, a.apexAt = a.Apex, a.Now
	}
	a.written = now
	if a.Primary.Exists {
		a.mayServe(a.Primary.Revision)
	}
	if a.Apex == release.SideTarget {
		for _, pod := range a.Target.Pods {
			a.mayServe(pod.Revision)
		}
	}
	if a.Canary.DeletionTimestamp == nil {
		a.require(a.Target.Revision == a.template, "promise 5: the user's template was edited")
	}
}
