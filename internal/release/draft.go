package release

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
)

// draftLife is the longest that a status goes unstored.
const draftLife = time.Minute

// Draft is a status that a busy controller holds instead of storing it. Its
// methods take nil for none.
type Draft struct {
	// over is the stored status that it continues.
	over, status v1beta1.CanaryStatus
	since        time.Time
}

func (d *Draft) continues(stored v1beta1.CanaryStatus) bool {
	return d != nil && equality.Semantic.DeepEqual(&d.over, &stored)
}

// Resume returns the status that the next Decision starts from.
func (d *Draft) Resume(stored v1beta1.CanaryStatus) v1beta1.CanaryStatus {
	if d.continues(stored) {
		return *d.status.DeepCopy()
	}
	return stored
}

// Next returns the Draft that follows a Decision, and sets Changed to whether
// the status is to be stored now. If so it returns nil, and d holds until that
// write succeeds. If not, it brings Wake forward to the end of the Draft's life.
func (d *Draft) Next(stored v1beta1.CanaryStatus, decision *Decision, busy bool, now time.Time) *Draft {
	since := now
	if d.continues(stored) {
		since, decision.Changed = d.since, true
	}
	due := since.Add(draftLife)
	if !decision.Changed || !busy || !now.Before(due) || !decision.mayDraft(stored) {
		return nil
	}
	if decision.Changed = false; decision.Wake.IsZero() || due.Before(decision.Wake) {
		decision.Wake = due
	}
	return &Draft{over: stored, status: *decision.Status.DeepCopy(), since: since}
}

// mayDraft reports whether the Decision can be acted on without storing its
// status. That is so if losing it could only make the release wait longer: it
// differs from the stored one in wording, in the start of a wait, or in the
// judge's counts, under the same verdict or up to an all-clear that only advises.
func (d Decision) mayDraft(stored v1beta1.CanaryStatus) bool {
	if len(d.Events) > 0 || stored.Release == nil || d.Status.Release == nil {
		return false
	}
	was, is := stored.DeepCopy(), d.Status.DeepCopy()
	if was.Release.WaitingSince == nil {
		is.Release.WaitingSince = nil
	}
	if was.Traffic != nil && is.Traffic != nil && was.Traffic.WrittenAt == nil {
		is.Traffic.WrittenAt = nil
	}
	if d.advised && verdictOf(is) == v1beta1.JudgeClear && verdictOf(was) == v1beta1.JudgeUndecided {
		is.Judge.Verdict = v1beta1.JudgeUndecided
	}
	// An adoption that is routing would write the same route and drain again.
	if stage := is.Release.Stage; was.Release.Stage == v1beta1.StageRouting && (stage == v1beta1.StageRouting || stage == v1beta1.StageDraining) {
		is.Release, is.Traffic, is.Routing, is.Conditions = was.Release, was.Traffic, was.Routing, slices.Clone(was.Conditions)
	}
	return equality.Semantic.DeepEqual(gist(was), gist(is))
}

// gist clears the parts of a status that only report, or that are counted again.
func gist(status *v1beta1.CanaryStatus) *v1beta1.CanaryStatus {
	status.LastTransitionTime, status.CanaryWeight = nil, 0
	status.Conditions = slices.DeleteFunc(status.Conditions, func(c v1beta1.CanaryCondition) bool {
		return c.Type == v1beta1.ConditionRouteAccepted && c.Reason != string(reasonRouteRejected)
	})
	for i := range status.Conditions {
		status.Conditions[i].Message = ""
	}
	judged := v1beta1.JudgeStatus{Verdict: verdictOf(status)}
	if status.Judge != nil {
		judged.Error = status.Judge.Error
	}
	status.Judge = &judged
	return status
}

// verdictOf takes NoEvidence for Undecided, which adds only that counting has begun.
func verdictOf(status *v1beta1.CanaryStatus) v1beta1.JudgeVerdict {
	if status.Judge == nil || status.Judge.Verdict == v1beta1.JudgeNoEvidence {
		return v1beta1.JudgeUndecided
	}
	return status.Judge.Verdict
}
