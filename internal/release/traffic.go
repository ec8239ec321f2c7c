package release

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/problem"
)

const (
	// unreportedDelay stands in for the report of a proxy that gives none.
	unreportedDelay = 2 * time.Second
	// deletionPatience is how long a hand-back waits for a report.
	deletionPatience = 30 * time.Second
	// rollbackPatience is how long a failed canary may keep traffic before a person is told.
	rollbackPatience = time.Minute
)

func sameTraffic(a, b v1beta1.Traffic) bool {
	return a.Weight == b.Weight && a.Mirror == b.Mirror && (len(a.Match)+len(b.Match) == 0 || equality.Semantic.DeepEqual(a.Match, b.Match))
}

func isDark(traffic v1beta1.Traffic) bool { return traffic.Weight == 0 && !traffic.Mirror }

// dark reports whether the canary is meant to get no request through the routes.
func (m *machine) dark() bool { return m.status.Traffic == nil || isDark(m.status.Traffic.Traffic) }

func (m *machine) setTraffic(traffic v1beta1.Traffic) {
	current := m.status.Traffic
	if current != nil && sameTraffic(current.Traffic, traffic) {
		return
	}
	if current != nil && isDark(current.Traffic) && isDark(traffic) {
		current.Traffic = traffic
		return
	}
	m.status.Traffic = &v1beta1.TrafficStatus{Traffic: traffic}
	m.trackTraffic()
}

// trackTraffic follows the wanted traffic into the routes and the proxies.
func (m *machine) trackTraffic() {
	traffic, route := m.status.Traffic, m.obs.Route
	if traffic == nil {
		return
	}
	if !route.Exists || route.Weight != traffic.Weight || route.Mirror != traffic.Mirror {
		traffic.WrittenAt, traffic.AppliedAt = nil, nil
		return
	}
	traffic.WrittenAt = cmp.Or(traffic.WrittenAt, stamp(m.now))
	if traffic.AppliedAt == nil && (route.Acceptance == Accepted || !m.now.Before(m.assumedAt())) {
		traffic.AppliedAt = stamp(m.now)
	}
}

// assumedAt is when written traffic counts as applied with no proxy's word for it.
func (m *machine) assumedAt() time.Time {
	traffic := m.status.Traffic
	switch acceptance := m.obs.Route.Acceptance; {
	case acceptance == Unreported, acceptance == Silent:
		return traffic.WrittenAt.Add(unreportedDelay)
	case m.spec.Deleting:
		// The Gateway whose report is awaited may have been deleted too.
		return traffic.WrittenAt.Add(deletionPatience)
	case acceptance == Rejected && isDark(traffic.Traffic) && m.status.Phase != v1beta1.PhaseInitializing:
		// A proxy that has long refused a route is not sending the canary anything.
		return traffic.WrittenAt.Add(m.spec.Deadline)
	}
	return never
}

var never = time.Unix(1<<40, 0)

func (m *machine) trafficApplied() bool {
	return m.status.Traffic != nil && m.status.Traffic.AppliedAt != nil
}

// trafficLeft reports whether the proxies have stopped using the earlier
// traffic. There is no way round that wait: one that is silent may still route.
func (m *machine) trafficLeft() bool {
	if m.trafficApplied() {
		return true
	}
	m.awaitOrStall("%s", m.routeLacks())
	release := m.status.Release
	rollingBack := m.inStage(v1beta1.StageReturning) && release.Verdict.Outcome == v1beta1.OutcomeRolledBack
	if rollingBack && m.reached(release.WaitingSince.Add(min(rollbackPatience, m.spec.Deadline))) {
		m.stall = &problem.Problem{Reason: reasonRollbackBlocked, Message: fmt.Sprintf(
			"revision %s has failed (%s) and may still have traffic: %s", release.Revision, release.Verdict.Reason, m.doing)}
	}
	if m.stall != nil && m.status.Traffic.WrittenAt != nil {
		m.stall.Message += "; the pods stay until then, so mend that proxy or detach the route from it"
	}
	return false
}

// drained reports whether the last requests under the earlier traffic are over.
func (m *machine) drained() bool {
	if !m.trafficLeft() {
		return false
	}
	m.doing = "draining"
	return m.reached(m.status.Traffic.AppliedAt.Add(m.spec.Drain))
}

func (m *machine) routeLacks() string {
	route := m.obs.Route
	switch {
	case m.status.Traffic.WrittenAt == nil:
		return "writing the routes"
	case route.Acceptance == Rejected:
		return strings.TrimSuffix("the route was refused: "+route.Message, ": ")
	}
	return strings.TrimSuffix("waiting for the proxies to take the route: "+route.Message, ": ")
}

// wantTraffic ends a Decision: it asks for the traffic, with its cookies.
func (m *machine) wantTraffic() {
	traffic := m.status.Traffic
	if traffic == nil || m.inStage(v1beta1.StageHandingBack) {
		return
	}
	m.want.Traffic = &traffic.Traffic
	if traffic.WrittenAt != nil && traffic.AppliedAt == nil && m.assumedAt() != never {
		m.reached(m.assumedAt())
	}
	status, affinity := &m.status, m.spec.Affinity
	if traffic.Weight == 0 || affinity == nil {
		status.PreviousSessionAffinityCookie = cmp.Or(status.SessionAffinityCookie, status.PreviousSessionAffinityCookie)
		status.SessionAffinityCookie = ""
		return
	}
	random := rand.New(rand.NewPCG(m.obs.Nonce, 0)) //nolint:gosec // A cookie tells releases apart, and guards nothing.
	status.SessionAffinityCookie = cookie(status.SessionAffinityCookie, affinity.CookieName, random)
	if affinity.PrimaryCookieName != "" {
		status.PrimarySessionAffinityCookie = cookie(status.PrimarySessionAffinityCookie, affinity.PrimaryCookieName, random)
	}
}

// cookie keeps the value that clients already hold.
func cookie(current, name string, random *rand.Rand) string {
	if strings.HasPrefix(current, name+"=") {
		return current
	}
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	value := make([]byte, 10)
	for i := range value {
		value[i] = letters[random.IntN(len(letters))]
	}
	return name + "=" + string(value)
}

// retreat lowers the weight towards goal, as far as the primary can carry the
// rest, and reports whether it got there.
func (m *machine) retreat(goal int32) bool {
	traffic := m.status.Traffic.Traffic
	m.regrowPrimary()
	weight := min(max(goal, m.leastWeight()), traffic.Weight)
	if weight > goal && m.await("waiting for the primary to carry the traffic: %s", lacks(m.obs.Primary)) {
		if m.primaryServes() {
			weight = goal
		} else {
			m.awaitOrStall("the canary keeps its traffic, because the primary cannot serve: %s", lacks(m.obs.Primary))
		}
	}
	traffic.Weight, traffic.Mirror = weight, false
	if weight == 0 {
		traffic = m.spec.Rest
	}
	m.setTraffic(traffic)
	return weight <= goal
}
