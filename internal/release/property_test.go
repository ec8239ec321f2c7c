package release_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/release"
	"github.com/serin-dev/serin/internal/release/model"
)

var (
	seeds     = flag.Uint64("seeds", 400, "how many seeds TestPromises runs")
	firstSeed = flag.Uint64("first-seed", 0, "the seed that TestPromises begins with")
)

var strategies = []string{
	`{stepWeight: 30, maxWeight: 60}`,
	`{stepWeights: [5, 100], stepWeightPromotion: 40}`,
	`{stepWeights: [20], mirror: true, sessionAffinity: {cookieName: c}}`,
	`{iterations: 1, mirror: true}`,
	`{iterations: 2, match: [{headers: {a: {exact: b}}}]}`,
	`{steps: [{match: [{headers: {a: {exact: b}}}], duration: 3s}, {weight: 10}, {pause: true}, {weight: 60}], onFailure: Hold}`,
	`{steps: [{weight: 25}, {weight: 80}]}`,
}

var allHooks = []v1beta1.HookType{
	v1beta1.HookConfirmRollout, v1beta1.HookPreRollout, v1beta1.HookRollout, v1beta1.HookConfirmTrafficIncrease,
	v1beta1.HookConfirmPromotion, v1beta1.HookPostRollout, v1beta1.HookRollback,
}

// TestPromises runs the actors of a cluster in a random order, among kills,
// stale reads, conflicts, edits and commands, and checks the promises after
// every move. Then it lets things settle, and checks where they end.
func TestPromises(t *testing.T) {
	endings := map[v1beta1.Outcome]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		c := newChaos(t, seed, endings)
		for range 500 {
			c.move()
			c.audit.afterMove()
		}
		c.settle()
	}
	t.Log(endings)
	for _, outcome := range []v1beta1.Outcome{
		v1beta1.OutcomePromoted, v1beta1.OutcomeRolledBack, v1beta1.OutcomeSuperseded, v1beta1.OutcomeReverted, v1beta1.OutcomeUndone,
	} {
		if *seeds >= 100 && endings[outcome] == 0 {
			t.Errorf("no release ended as %s, so the test shows nothing of that path", outcome)
		}
	}
}

// chaos makes the moves.
type chaos struct {
	*world
	*rand.Rand
	audit  *audit
	t      *testing.T
	pushes int
}

func newChaos(t *testing.T, seed uint64, endings map[v1beta1.Outcome]int) *chaos {
	c := &chaos{Rand: rand.New(rand.NewPCG(seed, 0)), t: t}
	strategy := c.IntN(len(strategies))
	canary := parseCanary(t, "progressDeadlineSeconds: 60\nanalysis: "+strategies[strategy])
	if strategy == len(strategies)-1 && c.IntN(2) == 0 {
		canary.Spec.Provider = v1beta1.ProviderKubernetes
	}
	if c.IntN(3) == 0 {
		canary.Spec.AutoscalerRef = &v1beta1.AutoscalerRef{}
	}
	canary.Spec.RevertOnDeletion = true
	analysis := &canary.Spec.Analysis
	analysis.Interval, analysis.Threshold = "10s", 1+c.Int32N(2)
	analysis.Metrics = []v1beta1.Metric{{Name: v1beta1.MetricSuccessRate, Interval: "15s", Threshold: new(99.0)}}
	for _, hook := range allHooks {
		if c.IntN(3) == 0 {
			analysis.Webhooks = append(analysis.Webhooks, v1beta1.Webhook{Type: hook})
		}
	}
	c.world = newWorld(canary, 1+c.Int32N(5))
	if c.IntN(4) == 0 {
		c.Route.Reports = release.Unreported
	}
	c.Latency = time.Duration(c.IntN(3)) * time.Second
	c.audit = newAudit(t, c.world, fmt.Sprintf("-first-seed=%d -seeds=1", seed), endings)
	return c
}

func (c *chaos) move() {
	switch n := c.IntN(100); {
	case n < 30:
		c.Busy = n < 20
		c.Reconcile(model.Whole)
		c.Busy = false
	case n < 35:
		c.Reconcile(c.IntN(3))
	case n < 50:
		c.Refresh(model.Kinds(1 + c.IntN(int(model.AllKinds))))
	case n < 62:
		c.SyncWorkload(&c.Target)
		c.SyncWorkload(&c.Primary)
	case n < 70:
		c.SyncProxy()
		c.FinishCalls()
	case n < 82:
		c.Advance(c.Now.Add(time.Duration(c.IntN(1500)) * time.Millisecond))
	case n < 90:
		c.Run(time.Duration(c.IntN(12_000)) * time.Millisecond)
	case n < 94:
		c.disturb()
	default:
		c.act()
	}
}

// disturb does what must change no release.
func (c *chaos) disturb() {
	switch c.IntN(4) {
	case 0:
		c.audit.log("kill")
		c.Kill()
		c.storeAsJSON()
	case 1:
		c.audit.log("upgrade")
		c.Library++
		c.Kill()
	case 2:
		c.audit.log("somebody annotates the target")
		c.Target.Edit(func(*model.Workload) {})
	case 3:
		c.audit.log("somebody adds a rule to the route")
		c.Route.Touch()
	}
}

// storeAsJSON loses whatever the API server would.
func (c *chaos) storeAsJSON() {
	data := must(json.Marshal(c.Canary.Status))
	c.Canary.Status = v1beta1.CanaryStatus{}
	must(0, json.Unmarshal(data, &c.Canary.Status))
}

// act does what a user might.
func (c *chaos) act() {
	adopted := c.Canary.Status.Phase != "" && c.Canary.Status.Phase != v1beta1.PhaseInitializing
	if !adopted || c.Canary.DeletionTimestamp != nil {
		return
	}
	switch n := c.IntN(100); {
	case n < 10, n < 60 && c.Canary.Status.Release == nil:
		c.pushNew()
	case n < 13:
		c.push(c.Canary.Status.Revisions.Promoted)
	case n < 50:
	case n < 80:
		actions := []v1beta1.Action{"Promote", "Abort", "Pause", "Resume", "Resume", "Retry", "Undo", "Undo"}
		action := actions[c.IntN(len(actions))]
		c.audit.log("command %s", action)
		c.command(action, "")
	case n < 86:
		hook := allHooks[c.IntN(len(allHooks))]
		c.flipped = map[v1beta1.HookType]bool{hook: c.IntN(2) == 0}
		c.audit.log("hooks flipped: %v", c.flipped)
	case n < 91 && c.Canary.Spec.AutoscalerRef != nil && c.Canary.Status.CanaryWeight > 0 && c.Canary.Status.Release.Verdict == nil:
		c.audit.log("the autoscaler shrinks the primary")
		c.Primary.Edit(func(w *model.Workload) { w.Replicas = 1 })
		c.SyncWorkload(&c.Primary)
		c.Refresh(model.PrimaryKind)
	case n < 96 && c.Canary.Spec.Provider == "":
		edited := parseCanary(c.t, "analysis: "+strategies[c.IntN(len(strategies))]).Spec.Analysis
		a := &c.Canary.Spec.Analysis
		a.Steps, a.StepWeight, a.StepWeights, a.MaxWeight = edited.Steps, edited.StepWeight, edited.StepWeights, edited.MaxWeight
		a.Iterations, a.Match, a.Mirror = edited.Iterations, edited.Match, edited.Mirror
		c.Canary.Generation++
		c.audit.log("edit the strategy: %s", must(json.Marshal(edited)))
	case n == 99:
		c.audit.log("delete")
		c.deleteCanary()
	}
}

// pushNew names a revision after what is wrong with it.
func (c *chaos) pushNew() {
	c.pushes++
	kind := []string{"good", "good", "good", "good", "bad", "silent", "blind", "crashing", "unpromotable"}[c.IntN(9)]
	revision := v1beta1.Revision(fmt.Sprint(kind, c.pushes))
	switch kind {
	case "bad":
		c.readings[revision] = parseReading("50")
	case "silent":
		c.readings[revision] = parseReading("nothing")
	case "blind":
		c.readings[revision] = parseReading("error")
	case "crashing":
		c.Target.Broken = append(c.Target.Broken, revision)
		c.Primary.Broken = append(c.Primary.Broken, revision)
	case "unpromotable":
		c.Primary.Broken = append(c.Primary.Broken, revision)
	}
	c.push(revision)
}

func (c *chaos) push(revision v1beta1.Revision) {
	c.audit.log("push %s", revision)
	c.Push(revision)
	c.audit.pushed(revision)
}

// settle checks that, left alone, everything ends, and then costs nothing.
func (c *chaos) settle() {
	c.audit.log("settle")
	c.flipped = nil
	for range 6 {
		c.Run(3 * time.Minute)
		c.audit.afterMove()
		current := c.Canary.Status.Release
		switch {
		case c.Gone || current == nil:
		case current.Stage == v1beta1.StageHeld || current.Stage == v1beta1.StageStranded:
			c.command(v1beta1.ActionAbort, "")
		default:
			c.command(v1beta1.ActionResume, "")
		}
	}
	status := c.Canary.Status
	if c.Canary.DeletionTimestamp != nil {
		c.audit.require(c.Gone, "the deletion never ended")
		c.audit.require(c.Apex == release.SideTarget && c.Target.Available(c.Now) > 0 && !c.Target.Paused, "the target was handed back unfit")
		c.audit.mayServe(c.Target.Revision)
		return
	}
	c.audit.require(status.Release == nil, "the release never ended")
	c.audit.require(c.Route.Live.Weight == 0 && c.Target.Replicas == 0 && !c.Target.Paused, "the canary was left up")
	c.audit.require(c.Primary.Revision == status.Revisions.Promoted && c.Primary.Available(c.Now) == c.Primary.Replicas, "the primary is unfit")
	c.audit.require(len(c.Stored) <= 4 && slices.Contains(c.Stored, status.Revisions.Promoted), "the stored revisions are %v", c.Stored)
	target := c.Target.Revision
	c.audit.require(target == status.Revisions.Promoted || target == status.Revisions.Rejected, "revision %s was never released", target)

	c.audit.log("a good revision, undisturbed")
	c.push("good")
	for range 3 {
		c.Run(3 * time.Minute)
		c.command(v1beta1.ActionResume, "")
	}
	c.Run(time.Second)
	c.audit.require(c.Canary.Status.Phase == v1beta1.PhaseSucceeded && c.Primary.Revision == "good", "a good revision was not promoted")

	writes := c.Writes
	c.Library++
	c.Kill()
	c.storeAsJSON()
	c.Run(time.Hour)
	c.audit.require(c.Idle() && c.Writes == writes, "promise 6: an idle Canary has a timer or made a write")
}
