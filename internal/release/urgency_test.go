package release

import (
	"testing"
	"time"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/judge"
)

func statusAt(stage v1beta1.Stage, weight int32, outcome v1beta1.Outcome) v1beta1.CanaryStatus {
	return v1beta1.CanaryStatus{
		Phase:      v1beta1.PhaseProgressing,
		Conditions: []v1beta1.CanaryCondition{{Type: v1beta1.ConditionReady, Reason: string(stage), Message: "waiting"}},
		Traffic:    &v1beta1.TrafficStatus{Traffic: v1beta1.Traffic{Weight: weight}},
		Release:    &v1beta1.Release{Stage: stage, Verdict: &v1beta1.Verdict{Outcome: outcome}},
		Judge:      &v1beta1.JudgeStatus{Verdict: v1beta1.JudgeUndecided},
	}
}

func TestARollbackIsMoreUrgentThanAnyOtherWork(t *testing.T) {
	inOrder := []v1beta1.CanaryStatus{
		{},
		statusAt(v1beta1.StageStarting, 0, ""),
		{Phase: v1beta1.PhaseSucceeded},
		statusAt(v1beta1.StageReturning, 20, v1beta1.OutcomePromoted),
		statusAt(v1beta1.StageReturning, 0, v1beta1.OutcomeRolledBack),
	}
	for i := range inOrder[1:] {
		if less, more := UrgencyOf(inOrder[i]), UrgencyOf(inOrder[i+1]); less >= more {
			t.Errorf("status %d has urgency %d, and status %d has %d", i, less, i+1, more)
		}
	}
}

func TestOnlyBadNewsAlarms(t *testing.T) {
	spec := Spec{Checks: []Check{{Min: 99, Max: 100}}}
	read := func(r Reading) bool {
		return spec.Alarms(v1beta1.HookRollout, Result{Passed: true, Readings: []Reading{r}})
	}
	failed := func(canary, primary int64) bool {
		return Evidence{Frames: []judge.Frame{{Canary: judge.Counts{Requests: 100, Failed: canary}, Primary: judge.Counts{Requests: 900, Failed: primary}}}}.Alarms()
	}
	for news, c := range map[string]struct{ got, want bool }{
		"a breach":               {read(Reading{Values: []float64{98}}), true},
		"a pass":                 {read(Reading{Values: []float64{99}}), false},
		"a broken source":        {read(Reading{Error: "down"}), false},
		"a failed rollout hook":  {spec.Alarms(v1beta1.HookRollout, Result{}), true},
		"a rollback hook's call": {spec.Alarms(v1beta1.HookRollback, Result{Passed: true}), true},
		"a quiet rollback hook":  {spec.Alarms(v1beta1.HookRollback, Result{}), false},
		"a failing canary":       {failed(5, 0), true},
		"worse than a bad one":   {failed(70, 360), true},
		"both failing alike":     {failed(3, 27), false},
		"no failure":             {failed(0, 0), false},
	} {
		if c.got != c.want {
			t.Errorf("%s alarms: %t, want %t", news, c.got, c.want)
		}
	}
}

func TestOnlyWhatCanBeLostIsDrafted(t *testing.T) {
	now := stamp(time.Unix(100, 0))
	type status = v1beta1.CanaryStatus
	for change, c := range map[string]struct {
		edit    func(stored, next *status)
		drafted bool
	}{
		"a message":           {func(_, s *status) { s.Conditions[0].Message = "draining" }, true},
		"the start of a wait": {func(_, s *status) { s.Release.WaitingSince, s.Traffic.WrittenAt = now, now }, true},
		"the judge's counts":  {func(_, s *status) { s.Judge.Cursor, s.Judge.StepWindows = now, 3 }, true},
		"adoption's drain":    {func(was, s *status) { was.Release.Stage, s.Release.Stage = v1beta1.StageRouting, v1beta1.StageDraining }, true},
		"a release's drain": {func(was, s *status) {
			was.Release.Stage, s.Release.Stage = v1beta1.StageReturning, v1beta1.StageDraining
		}, false},
		"the end of a wait": {func(was, _ *status) { was.Release.WaitingSince = now }, false},
		"a route's loss":    {func(was, _ *status) { was.Traffic.WrittenAt = now }, false},
		"a reason":          {func(_, s *status) { s.Conditions[0].Reason = "Stalled" }, false},
		"an all-clear":      {func(_, s *status) { s.Judge.Verdict = v1beta1.JudgeClear }, true},
		"its withdrawal":    {func(was, _ *status) { was.Judge.Verdict = v1beta1.JudgeClear }, false},
		"a suspicion":       {func(_, s *status) { s.Judge.Verdict = v1beta1.JudgeSuspect }, false},
		"a suspicion's end": {func(was, s *status) { was.Judge.Verdict, s.Judge.Verdict = v1beta1.JudgeSuspect, v1beta1.JudgeClear }, false},
		"a weight":          {func(_, s *status) { s.Traffic.Weight = 30 }, false},
		"a generation":      {func(_, s *status) { s.ObservedGeneration++ }, false},
	} {
		stored, next := statusAt(v1beta1.StageAnalysing, 20, ""), statusAt(v1beta1.StageAnalysing, 20, "")
		if c.edit(&stored, &next); (Decision{Status: next, advised: true}).mayDraft(stored) != c.drafted {
			t.Errorf("%s may be drafted: %t, want %t", change, !c.drafted, c.drafted)
		}
		if (Decision{Status: next, Events: []Event{{}}}).mayDraft(stored) {
			t.Errorf("%s may be drafted though it has an event, which a kill would repeat", change)
		}
	}
}

func TestAnAllClearThatDecidesIsStored(t *testing.T) {
	for mode, drafted := range map[v1beta1.JudgeMode]bool{v1beta1.JudgeAdvise: true, v1beta1.JudgeEnforce: false} {
		decision := Decide(Spec{Suspend: true, Judging: Judging{Judge: v1beta1.Judge{Mode: mode}}}, statusAt(v1beta1.StageAnalysing, 20, ""), Observation{}, time.Unix(100, 0))
		stored := *decision.Status.DeepCopy()
		if decision.Status.Judge.Verdict = v1beta1.JudgeClear; decision.mayDraft(stored) != drafted {
			t.Errorf("under %s it may be drafted: %t", mode, !drafted)
		}
	}
}

func TestADraftIsCarriedOnAndStoredInTime(t *testing.T) {
	saying := func(message string) v1beta1.CanaryStatus {
		status := statusAt(v1beta1.StageAnalysing, 20, "")
		status.Conditions[0].Message = message
		return status
	}
	now, stored := time.Unix(1000, 0), saying("stored")
	first := Decision{Status: saying("draft"), Changed: true}
	draft := (*Draft)(nil).Next(stored, &first, true, now)
	if first.Changed || !first.Wake.Equal(now.Add(draftLife)) {
		t.Errorf("while busy, a change is stored (%t) or offered again at %v", first.Changed, first.Wake)
	}
	for over, want := range map[string]string{"stored": "draft", "another replica's": "another replica's"} {
		if got := draft.Resume(saying(over)).Conditions[0].Message; got != want {
			t.Errorf("over %q the next Decision starts from %q", over, got)
		}
	}
	for _, c := range []struct {
		after        time.Duration
		busy, stores bool
	}{{time.Second, true, false}, {time.Second, false, true}, {draftLife, true, true}} {
		same := Decision{Status: saying("draft")}
		if next := draft.Next(stored, &same, c.busy, now.Add(c.after)); same.Changed != c.stores || next != nil && !same.Wake.Equal(first.Wake) {
			t.Errorf("%+v: stored %t, wakes at %v", c, same.Changed, same.Wake)
		}
	}
}

func TestOnlyTheFirstStepWaitsForItsTurn(t *testing.T) {
	now := time.Unix(100, 0)
	for step, want := range []bool{false, true} {
		canary := Pods{Exists: true, Revision: "b", Desired: 1, Running: 1, Available: 1, Observed: true, Ready: true, Paused: true}
		m := &machine{now: now, status: statusAt(v1beta1.StageScaling, 0, "")}
		m.obs.Target, m.obs.Primary, m.obs.Stored, m.obs.Turn = canary, canary, []v1beta1.Revision{"b"}, now.Add(time.Second)
		m.status.Release.Step, m.status.Release.Revision, m.status.Traffic.AppliedAt = int32(step), "b", stamp(now)
		if clear := m.clearToAdvance(); clear != want || m.wake.Equal(m.obs.Turn) == want {
			t.Errorf("after step %d it may advance: %t (%s), and wakes at %v", step, clear, m.doing, m.wake)
		}
	}
}
