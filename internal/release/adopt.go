package release

import (
	"slices"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/problem"
)

func (m *machine) beginAdoption() {
	m.status = v1beta1.CanaryStatus{
		Phase: v1beta1.PhaseInitializing, Conditions: m.status.Conditions, LastCommand: m.status.LastCommand,
		Release: &v1beta1.Release{StartedAt: *stamp(m.now), Stage: v1beta1.StageCreatingPrimary},
	}
}

// createPrimary leaves all traffic with the target until its copy can carry it.
func (m *machine) createPrimary() {
	release, target, primary := m.status.Release, m.obs.Target, m.obs.Primary
	if m.obs.Problem != nil || target.Revision == "" {
		m.want = Want{}
		return
	}
	// Until traffic moves the primary follows the target, so a first version
	// that does not start can be mended.
	if release.Revision != target.Revision {
		release.WaitingSince = nil
		m.takeRevision()
	}
	// Whoever creates the primary has the target, so the Services come second.
	m.want.Services = primary.Exists
	m.want.Primary, m.want.Promoting = release.Revision, true
	if !m.stored(release.Revision) {
		m.awaitOrStall("storing revision %s", release.Revision)
		return
	}
	if !m.primaryRuns(release.Revision) {
		m.awaitOrStall("waiting for the primary: %s", lacks(primary))
		return
	}
	m.status.Revisions.Promoted, m.status.LastPromotedSpec = release.Revision, m.status.LastAppliedSpec
	m.enter(v1beta1.StageRouting)
}

// routeToPrimary switches the apex first, so that the drain covers it too.
func (m *machine) routeToPrimary() {
	if m.status.Traffic == nil && !m.primaryServes() {
		m.awaitOrStall("waiting for the primary: %s", lacks(m.obs.Primary))
		return
	}
	m.want.Apex = SidePrimary
	if m.obs.Apex != SidePrimary {
		m.awaitOrStall("pointing the apex Service at the primary")
		return
	}
	m.setTraffic(m.spec.Rest)
	if !m.trafficApplied() {
		m.awaitOrStall("%s", m.routeLacks())
		if m.obs.Route.Acceptance == Rejected && m.status.Traffic.WrittenAt != nil {
			m.stall = &problem.Problem{Reason: reasonRouteRejected, Message: m.doing}
		}
		return
	}
	m.status.Release.Verdict = verdict(v1beta1.OutcomeAdopted, ReasonInitialized, "the primary serves all traffic")
	m.enter(v1beta1.StageDraining)
}

// takeRevision makes the target's revision the one being released.
func (m *machine) takeRevision() {
	m.status.Release.Revision, m.status.Release.Images = m.obs.Target.Revision, m.obs.Images
	m.status.LastAppliedSpec, m.status.TrackedConfigs = m.obs.Hash, m.obs.Configs
}

func (m *machine) stored(revision v1beta1.Revision) bool {
	return slices.Contains(m.obs.Stored, revision)
}
