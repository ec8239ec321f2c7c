package release

import (
	"cmp"
	"math"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
)

// trackCapacity learns how many pods the whole of the traffic needs.
func (m *machine) trackCapacity() {
	release, primary, target := m.status.Release, m.obs.Primary, m.obs.Target
	if release == nil || m.obs.Scaling != ByReplicas || !primary.Exists {
		return
	}
	// With all traffic on the primary, its size is simply what is needed now.
	if m.dark() && m.underAnalysis() && !release.Shrunk {
		release.Capacity = 0
	}
	release.Capacity = max(release.Capacity, min(primary.Available, primary.Desired))
	release.Shrunk = release.Shrunk || primary.Desired < release.Capacity
	if m.underAnalysis() && release.CanaryReplicas > 0 && target.Desired > release.CanaryReplicas && !m.spec.ByReplicas {
		release.Replicas = target.Desired
	}
}

// whole is Capacity, or for a primary that is down the size that it should have.
func (m *machine) whole() int32 {
	return max(cmp.Or(m.status.Release.Capacity, m.obs.Primary.Desired), 1)
}

func (m *machine) firstSize() int32 {
	switch {
	case m.spec.ByReplicas && len(m.spec.Steps) > 0:
		return max(m.sizeFor(m.spec.Steps[0].Traffic), m.obs.Target.Min, 1)
	case m.status.Release.Replicas > 0:
		return m.status.Release.Replicas
	case m.obs.Autoscaled:
		return max(m.obs.Target.Min, 1)
	}
	return max(m.obs.Primary.Desired, 1)
}

// sizeFor is how many pods the canary needs for some traffic. The share that
// matches a header is unknown, so it keeps the size that it has.
func (m *machine) sizeFor(traffic v1beta1.Traffic) int32 {
	size := (m.whole()*traffic.Weight + 99) / 100
	switch {
	case m.obs.Scaling != ByReplicas, len(traffic.Match) > 0:
		return 1
	case m.spec.ByReplicas:
		size, _ = m.ratio(traffic.Weight)
	}
	if limit := m.obs.Target.Max; limit > 0 {
		return min(size, limit)
	}
	return size
}

// ratio returns the pods of each side that come nearest to a weight. Neither
// side passes the whole, together they never fall short of it, and the primary
// keeps a pod to roll back to.
func (m *machine) ratio(weight int32) (canary, primary int32) {
	whole := m.whole()
	least := whole
	if m.mayShrinkPrimary() {
		least = 1
	}
	canary, primary = 1, whole
	nearest := math.Inf(1)
	for p := whole; p >= least && weight > 0; p-- {
		ideal := float64(p) * float64(weight) / float64(max(100-weight, 1))
		c := int32(min(max(math.Round(ideal), float64(whole-p), 1), float64(whole)))
		// Shrinking the primary makes a rollback slower, so it must gain a point.
		if miss := math.Abs(100*float64(c)/float64(c+p) - float64(weight)); miss < nearest-1 {
			canary, primary, nearest = c, p, miss
		}
	}
	return canary, primary
}

func (m *machine) mayShrinkPrimary() bool {
	return m.obs.Scaling == ByReplicas && !m.obs.Autoscaled && m.obs.Primary.Lingers
}

// shrinkPrimary completes a ratio, once the canary's pods are taking requests.
func (m *machine) shrinkPrimary() {
	traffic := m.status.Traffic
	if !m.spec.ByReplicas || !m.mayShrinkPrimary() || traffic.Weight == 0 || !m.trafficApplied() {
		return
	}
	canary, primary := m.ratio(traffic.Weight)
	// An earlier step may have left the canary larger than this one needs.
	if have := m.obs.Target.Available; have > canary && traffic.Weight < 100 {
		primary = min(max(have*(100-traffic.Weight)/traffic.Weight, primary), m.whole())
	}
	if m.obs.Target.Available >= canary {
		m.want.PrimaryReplicas, m.want.Resize = primary, true
	}
}

func (m *machine) regrowPrimary() {
	if release := m.status.Release; release.Shrunk {
		m.want.PrimaryFloor = release.Capacity
	}
}

// leastWeight is the weight that the canary must keep for want of primary pods.
// A primary that has merely lost a pod is still better than a failing canary,
// so only one that was scaled down is waited for.
func (m *machine) leastWeight() int32 {
	release := m.status.Release
	need := release.Capacity * m.spec.PrimaryReady / 100
	switch {
	case m.obs.Target.Available == 0:
		return 0
	case !m.primaryServes():
		return 100
	case !release.Shrunk || m.obs.Primary.Available >= need:
		return 0
	}
	return 100 - 100*m.obs.Primary.Available/need
}

// primaryServes also holds for a primary whose autoscaler rests it at zero.
func (m *machine) primaryServes() bool {
	primary := m.obs.Primary
	resting := primary.Exists && primary.Desired == 0 && m.status.Release.Capacity == 0
	return resting || primary.Available > 0 && !primary.Unlisted
}

func (m *machine) primaryRuns(revision v1beta1.Revision) bool {
	return m.obs.Primary.Revision == revision && m.obs.Primary.Ready && m.primaryServes()
}

// canaryUp reports whether the canary's pods all run the release's revision.
func (m *machine) canaryUp() bool {
	target := m.obs.Target
	return target.Revision == m.status.Release.Revision && target.Ready && target.Available > 0 && !target.Unlisted
}

// keepCanary keeps the canary running, and paused once it has rolled out, so
// that a push cannot replace pods that have traffic.
func (m *machine) keepCanary() {
	release, target := m.status.Release, m.obs.Target
	m.want.TargetScaler = new(true)
	if target.Desired == 0 && release.CanaryReplicas > 0 {
		m.want.TargetReplicas = new(release.CanaryReplicas)
	}
	if m.obs.Scaling == ByReplicas && m.canaryUp() {
		m.want.TargetPaused = new(true)
	}
}

// growCanary reports whether the canary is up at the size chosen for it.
func (m *machine) growCanary() bool {
	size := m.status.Release.CanaryReplicas
	if m.obs.Scaling != ByReplicas {
		size = 1
	}
	if m.obs.Target.Desired < size {
		m.want.TargetReplicas = new(size)
		return false
	}
	return m.canaryUp()
}

// awaitCanary returns true until the canary may be given traffic. It fails the
// release at the deadline.
func (m *machine) awaitCanary() bool {
	release, target := m.status.Release, m.obs.Target
	var late bool
	switch {
	case !m.growCanary():
		late = m.await("waiting for the canary: %s", lacks(target)) || target.Stuck
	case !m.stored(release.Revision):
		late = m.await("storing revision %s", release.Revision)
	case m.obs.Scaling == ByReplicas && !target.Paused:
		late = m.await("pausing the target")
	default:
		return false
	}
	if late {
		m.fail(ReasonDeadline, m.overdue())
	}
	return true
}

// stopTarget reports whether the target is unpaused and scaled to zero.
func (m *machine) stopTarget() bool {
	target := m.obs.Target
	m.want.TargetScaler = new(false)
	if m.obs.Scaling == Fixed || !target.Exists {
		return true
	}
	m.want.TargetReplicas = new(int32(0))
	// A pause that outlives an adoption is the user's.
	unpause := target.Paused && m.status.Phase != v1beta1.PhaseInitializing
	if unpause {
		m.want.TargetPaused = new(false)
	}
	if target.Desired > 0 || unpause {
		m.awaitOrStall("scaling the target down")
		return false
	}
	return true
}
