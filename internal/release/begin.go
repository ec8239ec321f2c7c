package release

import (
	"cmp"
	"maps"
	"strings"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/problem"
)

// ReasonTargetPaused is a new revision in a Deployment that its user has paused.
const ReasonTargetPaused problem.Reason = "TargetPaused"

// noticeRevision starts, replaces or cancels a release when the target changes.
func (m *machine) noticeRevision() {
	revisions, release, target := &m.status.Revisions, m.status.Release, m.obs.Target.Revision
	if target == "" || m.status.Phase == v1beta1.PhaseInitializing {
		return
	}
	if target != revisions.Rejected {
		revisions.Rejected = ""
	}
	switch {
	case release != nil && m.undecided() && target != release.Revision:
		m.abandon()
	case m.inStage(v1beta1.StageStranded) && m.concluded() && target != release.Revision && target == revisions.Promoted:
		m.enter(v1beta1.StageReturning)
	case m.inStage(v1beta1.StageReturning) && !m.concluded() && !m.primaryServes() && m.pending() && target != release.Revision:
		// Traffic cannot go back, and this revision may be what mends the primary.
		m.conclude()
		m.begin()
	case (release == nil || m.concluded()) && m.pending() && m.obs.Problem == nil:
		if release != nil || !m.obs.Target.Paused {
			m.begin()
		}
	}
}

// pending reports whether the target has a revision that awaits a release.
func (m *machine) pending() bool {
	revisions := m.status.Revisions
	return revisions.Target != "" && revisions.Target != revisions.Promoted && revisions.Target != revisions.Rejected
}

// undecided reports whether a release is in progress and not on its way to an ending.
func (m *machine) undecided() bool {
	return m.underAnalysis() || !m.spec.Deleting && m.inStage(v1beta1.StageRestarting, v1beta1.StageApproving)
}

// abandon gives up a release whose revision the target no longer has.
func (m *machine) abandon() {
	release, target := m.status.Release, m.obs.Target.Revision
	if target == m.status.Revisions.Promoted {
		release.Verdict = verdict(v1beta1.OutcomeReverted, ReasonNewRevision, "the target went back to the promoted revision %s", target)
		m.status.LastAppliedSpec, m.status.TrackedConfigs = m.obs.Hash, m.obs.Configs
		m.enter(v1beta1.StageReturning)
		return
	}
	release.Verdict = verdict(v1beta1.OutcomeSuperseded, ReasonNewRevision, "revision %s took its place", target)
	m.conclude()
	m.begin()
	// As in Flagger, one approval covers the revisions that follow in its run.
	m.status.Release.Approved = release.Approved
}

func (m *machine) begin() {
	before, target := m.status.Release, m.obs.Target
	// Pods pick up a new template by themselves, but not new configuration.
	stale := m.obs.Hash == m.status.LastAppliedSpec || !maps.Equal(m.obs.Configs, m.status.TrackedConfigs)
	release := m.newRelease(v1beta1.StageApproving)
	release.Replicas = target.Desired
	if before != nil || stale && target.Desired+target.Running > 0 {
		release.Stage = v1beta1.StageRestarting
	}
	if before != nil && target.Desired <= before.CanaryReplicas {
		release.Replicas = before.Replicas
	}
	m.takeRevision()
	if m.status.Phase != v1beta1.PhaseWaiting {
		m.status.Phase = v1beta1.PhaseProgressing
	}
	m.status.FailedChecks, m.status.Iterations, m.status.Checks, m.status.Judge = 0, 0, nil, nil
	m.inform(ReasonNewRevision, "releasing revision %s (%s)", release.Revision, strings.Join(release.Images, ", ")).Alert = SeverityInfo
}

// newRelease replaces the release. What the last one learnt of the primary's
// size still holds while its traffic is on the way back.
func (m *machine) newRelease(stage v1beta1.Stage) *v1beta1.Release {
	release := &v1beta1.Release{Number: max(m.lastEnding(), 0) + 1, StartedAt: *stamp(m.now), Stage: stage}
	if before := m.status.Release; before != nil {
		release.Capacity, release.Shrunk = before.Capacity, before.Shrunk
	}
	m.status.Release = release
	return release
}

func (m *machine) idle() {
	m.want.TargetScaler = new(false)
	m.setTraffic(m.spec.Rest)
	if m.status.Revisions.Target == m.status.Revisions.Promoted {
		m.status.TrackedConfigs = m.obs.Configs
	}
	m.notePrimarySize()
	if m.obs.Target.OwnPause {
		// A Canary that was deleted in mid-release left it behind.
		m.want.TargetPaused = new(false)
	} else if m.pending() && m.obs.Target.Paused {
		m.stall = &problem.Problem{Reason: ReasonTargetPaused, Message: "the target has a new revision but is paused: " +
			"run `kubectl rollout resume " + strings.ToLower(m.spec.Workload) + "` to release it"}
	}
}

func (m *machine) notePrimarySize() {
	// An autoscaler's every move is not worth a write.
	if m.obs.Primary.Exists && m.obs.Scaling == ByReplicas && (!m.obs.Autoscaled || m.status.PrimaryReplicas == 0) {
		m.status.PrimaryReplicas = m.obs.Primary.Desired
	}
}

// restart stops the pods of an earlier revision, once traffic has left them.
func (m *machine) restart() {
	if !m.clearTarget() {
		return
	}
	if m.spec.Deleting {
		m.enter(v1beta1.StageRestoring)
		return
	}
	m.enter(v1beta1.StageApproving)
}

// clearTarget reports whether the target is free to run another revision.
func (m *machine) clearTarget() bool {
	target := m.obs.Target
	if m.status.Traffic == nil {
		return true
	}
	if !m.retreat(0) {
		if !m.primaryLost() {
			return false
		}
		// With no primary to fall back on, the target has to roll under traffic.
		m.stall, m.want.TargetPaused = nil, new(false)
		return !target.Paused
	}
	if !m.drained() || !m.stopTarget() {
		return false
	}
	if m.obs.Scaling != Fixed && target.Exists && (!target.Observed || target.Running > 0) {
		m.awaitOrStall("waiting for the target's earlier pods to stop")
		return false
	}
	return true
}

// primaryLost reports whether to stop waiting for a primary with no pod. That
// can take until the deadline only if the canary answers every request meanwhile.
func (m *machine) primaryLost() bool {
	primary, traffic, patience := m.obs.Primary, m.status.Traffic, m.spec.Deadline
	if traffic.Weight < 100 || len(traffic.Match) > 0 {
		patience = min(m.spec.Interval, patience)
	}
	return !m.primaryServes() &&
		(primary.Stuck || !primary.Exists && m.spec.Deleting || m.reached(m.status.Release.WaitingSince.Add(patience)))
}

// approve asks the confirm-rollout gates, for as long as it takes.
func (m *machine) approve() {
	release := m.status.Release
	if !release.Approved {
		m.doing = cmp.Or(release.Hindrance, "asking the confirm-rollout hooks")
		result, done := m.askStage(v1beta1.HookConfirmRollout)
		if !done || !m.passGate(v1beta1.HookConfirmRollout, result) {
			return
		}
	}
	release.Approved, m.status.Phase = true, v1beta1.PhaseProgressing
	m.enter(v1beta1.StageStarting)
}

// start brings the canary up with no traffic.
func (m *machine) start() {
	release := m.status.Release
	if release.CanaryReplicas == 0 {
		release.CanaryReplicas = m.firstSize()
	}
	if m.spec.ByReplicas && !m.obs.Autoscaled && m.obs.Scaling == ByReplicas && m.dark() {
		m.want.TargetReplicas = new(release.CanaryReplicas)
	}
	if m.awaitCanary() {
		return
	}
	m.enter(v1beta1.StageTesting)
}

// test calls the pre-rollout hooks until they pass, which is once a revision.
func (m *machine) test() {
	release := m.status.Release
	m.doing = cmp.Or(release.Hindrance, "calling the pre-rollout hooks")
	result, done := m.askStage(v1beta1.HookPreRollout)
	if !done {
		return
	}
	m.noteHooks(v1beta1.HookPreRollout, result)
	if result.Passed {
		release.Hindrance = ""
		m.enter(v1beta1.StageGating)
		return
	}
	release.DueAt = m.nextCall(result)
	m.countFailure(result.Message)
}
