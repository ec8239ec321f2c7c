package release

import (
	"cmp"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
)

// beginHandBack starts to give the traffic back to the target, which must
// first run the last good revision.
func (m *machine) beginHandBack() {
	before := m.status.Release
	if before != nil && m.status.Phase == v1beta1.PhaseTerminating {
		return
	}
	good := m.status.Revisions.Promoted
	if m.inStage(v1beta1.StageStranded) {
		good = before.Revision
	}
	// A target that has the good revision on paper may still run another.
	clean := before == nil || before.Revision == good
	stage := v1beta1.StageRestarting
	if good == "" || good == m.obs.Target.Revision && clean {
		stage = v1beta1.StageRestoring
	}
	m.newRelease(stage).Revision = good
	m.status.Phase = v1beta1.PhaseTerminating
	m.inform(ReasonHandingBack, "the Canary is being deleted, so traffic goes back to the target")
}

func (m *machine) restore() {
	release, target, primary := m.status.Release, m.obs.Target, m.obs.Primary
	m.acceptMutation()
	good := release.Revision
	if target.Revision != good && !m.obs.Pinned && (m.stored(good) || good != "" && primary.Revision == good) {
		if m.want.Restore = good; target.Revision != "" {
			m.awaitOrStall("writing revision %s back to the target; unset revertOnDeletion to delete at once", good)
			return
		}
	}
	if target.Revision != good && target.Revision == m.status.Revisions.Rejected && target.Revision != "" && !m.obs.Pinned {
		m.handedBack = true
		m.warn(ReasonHandedBack, "revision %s was deleted along with the Canary, and the target has a rejected one, so it is not started", good)
		return
	}
	m.want.TargetPaused, m.want.TargetScaler = new(false), new(true)
	size := int32(1)
	if m.obs.Scaling == ByReplicas {
		size = max(primary.Desired, release.Capacity, target.Min, 1)
		size = min(size, cmp.Or(target.Max, size))
	}
	if target.Desired < size {
		m.want.TargetReplicas = &size
	}
	up := target.Ready && target.Available > 0 && !target.Unlisted
	// With no primary left there is no traffic to keep safe by waiting.
	if target.Desired < size || target.Paused || !up && primary.Available > 0 {
		m.awaitOrStall("waiting for the target, while the primary serves: %s; unset revertOnDeletion to delete at once", lacks(target))
		return
	}
	m.enter(v1beta1.StageHandingBack)
}

// acceptMutation takes what an admission webhook made of the good revision for
// that revision, whose own ID the target would never get.
func (m *machine) acceptMutation() {
	release, has := m.status.Release, m.obs.Target.Revision
	if release.Revision == "" || m.obs.Restored != release.Revision || has == release.Revision || has == "" || has == m.status.Revisions.Rejected {
		return
	}
	m.warn(ReasonHandingBack, "revision %s became %s as it was written to the target, as under a mutating webhook", release.Revision, has)
	release.Revision = has
}

func (m *machine) handBack() {
	release := m.status.Release
	m.want.Services, m.want.Apex = true, SideTarget
	if m.obs.Apex != SideTarget || !m.obs.Route.HandedBack {
		release.DueAt = nil
		m.awaitOrStall("pointing the apex Service and the routes at the target")
		return
	}
	m.doing = "draining the primary"
	release.DueAt = cmp.Or(release.DueAt, stamp(m.now.Add(unreportedDelay+m.spec.Drain)))
	if m.obs.Primary.Available == 0 || m.reached(release.DueAt.Time) {
		m.handedBack, m.doing = true, "the target serves all traffic"
		m.inform(ReasonHandedBack, "%s", m.doing)
	}
}
