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
		"both failing alike":     {failed(3, 27), false},
		"no failure":             {failed(0, 0), false},
	} {
		if c.got != c.want {
			t.Errorf("%s alarms: %t, want %t", news, c.got, c.want)
		}
	}
}

func TestOnlyWhatIsWorkedOutAgainIsMinor(t *testing.T) {
	now := stamp(time.Unix(100, 0))
	for change, c := range map[string]struct {
		edit  func(*v1beta1.CanaryStatus)
		minor bool
	}{
		"a message":           {func(s *v1beta1.CanaryStatus) { s.Conditions[0].Message = "draining" }, true},
		"the start of a wait": {func(s *v1beta1.CanaryStatus) { s.Release.WaitingSince = now }, true},
		"the judge's counts":  {func(s *v1beta1.CanaryStatus) { s.Judge.Cursor, s.Judge.StepWindows = now, 3 }, true},
		"a reason":            {func(s *v1beta1.CanaryStatus) { s.Conditions[0].Reason = "Stalled" }, false},
		"a verdict":           {func(s *v1beta1.CanaryStatus) { s.Judge.Verdict = v1beta1.JudgeClear }, false},
		"a weight":            {func(s *v1beta1.CanaryStatus) { s.Traffic.Weight = 30 }, false},
		"a generation":        {func(s *v1beta1.CanaryStatus) { s.ObservedGeneration++ }, false},
	} {
		before := statusAt(v1beta1.StageAnalysing, 20, "")
		after := before.DeepCopy()
		if c.edit(after); isMinor(before, *after) != c.minor {
			t.Errorf("%s is minor: %t, want %t", change, !c.minor, c.minor)
		}
	}
	waiting := statusAt(v1beta1.StageAnalysing, 20, "")
	waiting.Release.WaitingSince = now
	if isMinor(waiting, statusAt(v1beta1.StageAnalysing, 20, "")) {
		t.Error("the end of a wait is minor, so its deadline would count against the next")
	}
}
