package release

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/problem"
)

const (
	historyLength = 10
	undoDepth     = 3
)

func verdict(outcome v1beta1.Outcome, reason Reason, format string, args ...any) *v1beta1.Verdict {
	return &v1beta1.Verdict{Outcome: outcome, Reason: string(reason), Message: fmt.Sprintf(format, args...)}
}

// fail applies onFailure. Without traffic there is no weight to hold.
func (m *machine) fail(reason Reason, message string) {
	release := m.status.Release
	if m.spec.OnFailure != v1beta1.FailureHold || release.Step == 0 {
		m.rollBack(reason, message)
		return
	}
	release.Verdict = verdict(v1beta1.OutcomeRolledBack, reason, "%s", message)
	m.warn(ReasonHeld, "holding revision %s at its weight: %s", release.Revision, message).Alert = SeverityError
	m.enter(v1beta1.StageHeld)
}

func (m *machine) rollBack(reason Reason, message string) {
	release := m.status.Release
	release.Verdict = verdict(v1beta1.OutcomeRolledBack, reason, "%s", message)
	m.warn(ReasonRollingBack, "rolling back revision %s: %s", release.Revision, message)
	m.enter(v1beta1.StageReturning)
}

func (m *machine) beginPromotion(reason Reason, message string) {
	release := m.status.Release
	release.Verdict, release.Paused = verdict(v1beta1.OutcomePromoted, reason, "%s", message), false
	if m.resizesPrimary() {
		release.Capacity, release.Shrunk = release.Replicas, false
	}
	m.status.Phase = v1beta1.PhasePromoting
	m.inform(ReasonPromoting, "copying revision %s to the primary: %s", release.Revision, message)
	m.enter(v1beta1.StagePromoting)
}

// resizesPrimary reports whether the user gave the target a size for the primary to take.
func (m *machine) resizesPrimary() bool {
	return m.status.Release.Replicas > 0 && !m.obs.Autoscaled && m.obs.Scaling == ByReplicas
}

// promote rolls the primary to the stored revision. The canary keeps its traffic.
func (m *machine) promote() {
	release, primary := m.status.Release, m.obs.Primary
	undo := release.Verdict.Outcome == v1beta1.OutcomeUndone
	if !m.dark() {
		m.keepCanary()
	}
	m.regrowPrimary()
	if !m.relievePrimary() {
		return
	}
	if m.stored(release.Revision) {
		m.want.Primary, m.want.Promoting = release.Revision, !undo
		if m.resizesPrimary() {
			m.want.PrimaryReplicas, m.want.Resize = release.Replicas, true
		}
	}
	if m.primaryRuns(release.Revision) && m.stored(release.Revision) && (!m.want.Resize || primary.Desired == release.Replicas) {
		m.completePromotion(undo)
		return
	}
	if m.obs.Target.gone() {
		m.setTraffic(m.spec.Rest)
	}
	if m.await("waiting for the primary: %s", lacks(primary)) || primary.Stuck && primary.Revision == release.Revision {
		m.failPromotion(undo)
	}
}

// relievePrimary reports whether the primary may roll. One that stops all its
// pods to do so first gives its traffic to the canary, if there is one.
func (m *machine) relievePrimary() bool {
	release, all := m.status.Release, v1beta1.Traffic{Weight: 100}
	if !m.obs.Target.Recreates || !m.spec.Splits || release.CanaryReplicas == 0 || m.obs.Primary.Revision == release.Revision {
		return true
	}
	release.CanaryReplicas = max(release.CanaryReplicas, m.sizeFor(all))
	m.keepCanary()
	if m.growCanary() && (m.obs.Target.Paused || m.obs.Scaling != ByReplicas) {
		m.setTraffic(all)
		return m.drained()
	}
	if m.await("waiting for the canary to relieve the primary: %s", lacks(m.obs.Target)) {
		m.rollBack(ReasonDeadline, m.overdue())
	}
	return false
}

func (m *machine) completePromotion(undo bool) {
	revisions, revision := &m.status.Revisions, m.status.Release.Revision
	previous := slices.DeleteFunc(slices.Clone(revisions.Previous), func(r v1beta1.Revision) bool { return r == revision })
	if !undo && revisions.Promoted != revision {
		previous = slices.Insert(previous, 0, revisions.Promoted)
	}
	revisions.Promoted, revisions.Previous = revision, previous[:min(len(previous), undoDepth)]
	if !undo {
		m.status.LastPromotedSpec = m.status.LastAppliedSpec
		m.enter(v1beta1.StageReturning)
		return
	}
	m.conclude()
	if m.status.Release = nil; revisions.Target == revision {
		revisions.Rejected, m.status.Phase = "", v1beta1.PhaseSucceeded
	}
}

// failPromotion leaves the traffic with whichever side is healthy. Either way
// the primary goes back to the last good revision.
func (m *machine) failPromotion(undo bool) {
	release := m.status.Release
	release.Verdict = verdict(v1beta1.OutcomeRolledBack, ReasonPromotionFailed, "the primary did not take revision %s: %s",
		release.Revision, lacks(m.obs.Primary))
	switch {
	case undo:
		m.conclude()
		m.status.Release = nil
	case m.obs.Target.Available > 0 && m.obs.Target.Revision == release.Revision && (m.spec.Splits || !m.primaryServes()):
		release.Shrunk = true
		m.enter(v1beta1.StageStranded)
	default:
		m.rollBack(ReasonPromotionFailed, release.Verdict.Message)
	}
}

// strand serves from the canary until a person, or a new revision, moves on.
func (m *machine) strand() {
	release, target := m.status.Release, m.obs.Target
	if (!target.Exists || target.gone()) && m.primaryServes() {
		m.enter(v1beta1.StageReturning)
		return
	}
	m.keepCanary()
	all := v1beta1.Traffic{Weight: 100}
	if !m.concluded() {
		release.CanaryReplicas = max(release.CanaryReplicas, m.sizeFor(all))
		if m.growCanary() || !m.primaryServes() && target.Available > 0 {
			m.setTraffic(all)
		}
		moved := sameTraffic(m.status.Traffic.Traffic, all) && m.trafficApplied()
		if !moved && !m.await("moving all traffic to the canary") {
			return
		}
		m.conclude()
	}
	m.stall = &problem.Problem{Reason: problem.Reason(ReasonPromotionFailed), Message: release.Verdict.Message +
		"; the canary serves in its place, so push a fix, or run `serin retry` or `serin abort`"}
}

// returnTraffic takes the canary's traffic back, at once or by stepWeightPromotion.
func (m *machine) returnTraffic() {
	release, weight := m.status.Release, m.status.Traffic.Weight
	goal := int32(0)
	if release.Verdict.Outcome == v1beta1.OutcomePromoted && m.spec.ReturnStep > 0 && m.obs.Target.Available > 0 && weight > 0 {
		m.keepCanary()
		m.doing = fmt.Sprintf("returning traffic to the primary: the canary has %d%%", weight)
		if goal = weight; release.DueAt == nil || m.reached(release.DueAt.Time) {
			goal = max(weight-m.spec.ReturnStep, 0)
		}
	}
	arrived := m.retreat(goal)
	if left := m.status.Traffic.Weight; left > 0 && left < weight {
		release.DueAt = stamp(m.now.Add(m.spec.Interval))
		m.reached(release.DueAt.Time)
		m.inform(ReasonTrafficReturned, "the canary is down to %d%% of the traffic", left)
	}
	if !arrived || goal > 0 || !m.trafficLeft() {
		return
	}
	switch outcome := release.Verdict.Outcome; {
	case outcome == v1beta1.OutcomePromoted:
		m.status.Phase = v1beta1.PhaseFinalising
	case outcome == v1beta1.OutcomeRolledBack && !m.concluded():
		m.conclude()
	}
	m.enter(v1beta1.StageDraining)
}

func (m *machine) drain() {
	if m.regrowPrimary(); m.drained() {
		m.enter(v1beta1.StageScalingDown)
	}
}

func (m *machine) scaleDown() {
	if m.regrowPrimary(); !m.drained() || !m.stopTarget() {
		return
	}
	if !m.concluded() {
		m.conclude()
	}
	m.status.Release = nil
	m.notePrimarySize()
}

// lastEnding is the number of the last release that ended, or -1.
func (m *machine) lastEnding() int32 {
	if len(m.status.History) == 0 {
		return -1
	}
	return m.status.History[0].Number
}

// concluded reports whether the release's ending is on record, and only
// tidying up is left.
func (m *machine) concluded() bool { return m.status.Release.Number == m.lastEnding() }

func phaseAfter(outcome v1beta1.Outcome) v1beta1.Phase {
	switch outcome {
	case v1beta1.OutcomeAdopted:
		return v1beta1.PhaseInitialized
	case v1beta1.OutcomePromoted:
		return v1beta1.PhaseSucceeded
	case v1beta1.OutcomeRolledBack, v1beta1.OutcomeUndone:
		return v1beta1.PhaseFailed
	case v1beta1.OutcomeSuperseded, v1beta1.OutcomeReverted:
	}
	return ""
}

// conclude puts the release's verdict into effect and on record.
func (m *machine) conclude() {
	release, status := m.status.Release, &m.status
	outcome, reason := release.Verdict.Outcome, Reason(release.Verdict.Reason)
	ending := v1beta1.Ending{
		Number: release.Number, Revision: release.Revision, Images: release.Images, Verdict: *release.Verdict,
		StartedAt: seconds(release.StartedAt.Time), EndedAt: seconds(m.now),
	}
	event := m.inform(Reason(outcome), "revision %s: %s", release.Revision, ending.Message)
	event.Alert, event.Ending = SeverityInfo, &ending
	switch outcome {
	case v1beta1.OutcomeRolledBack:
		event.Warning, event.Alert, status.FailedChecks = true, SeverityError, 0
		if reason == ReasonRollbackHook || reason == ReasonAborted {
			event.Alert = SeverityWarn
		}
		if status.Revisions.Target == release.Revision {
			status.Revisions.Rejected = release.Revision
		}
		ending.HooksPending = m.spec.Hooks[v1beta1.HookPostRollout]
	case v1beta1.OutcomePromoted:
		ending.HooksPending = m.spec.Hooks[v1beta1.HookPostRollout]
	case v1beta1.OutcomeUndone:
		event.Alert = SeverityWarn
	case v1beta1.OutcomeReverted:
		status.Phase, status.FailedChecks = v1beta1.PhaseInitialized, 0
		if len(status.Revisions.Previous) > 0 {
			status.Phase = v1beta1.PhaseSucceeded
		}
	case v1beta1.OutcomeAdopted:
		event.Reason = ReasonInitialized
	case v1beta1.OutcomeSuperseded:
	}
	status.Phase = cmp.Or(phaseAfter(outcome), status.Phase)
	status.History = slices.Insert(status.History[:min(len(status.History), historyLength-1)], 0, ending)
}
