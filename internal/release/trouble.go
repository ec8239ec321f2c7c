package release

import (
	"cmp"
	"fmt"
	"time"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
)

// Pods that are late are first looked at after firstLook, and then ever less
// often, down to once in rarestLook.
const firstLook, rarestLook = 5 * time.Second, time.Minute

// WantsTrouble reports whether to find out why a side's pods are not ready.
// That costs a request, so pods that start in good time are not looked at.
func WantsTrouble(status v1beta1.CanaryStatus, pods Pods, now time.Time) bool {
	release := status.Release
	if release == nil {
		return false
	}
	// A Service's endpoints can show a crash before the workload's status does.
	lost := release.Step > 0 && pods.Desired > 0 && (pods.Unlisted || pods.late() && pods.Available == 0)
	return lost || pods.starting() && release.WaitingSince != nil && now.Sub(release.WaitingSince.Time) >= firstLook
}

func (p Pods) late() bool { return p.Exists && p.Desired > 0 && !p.Ready }

// starting leaves out late pods that their controller has yet to ask for. There is nothing
// to see, and when it lags behind a fleet, the API server has no time to spare.
func (p Pods) starting() bool { return p.late() && p.Observed }

// gone reports whether no request can reach these pods.
func (p Pods) gone() bool { return p.Observed && p.Available == 0 || p.Unlisted }

// lookAgain asks to be woken while late pods are awaited, until the deadline.
func (m *machine) lookAgain() {
	if !m.awaited || m.status.Release == nil || m.status.Release.WaitingSince == nil || !m.obs.Target.starting() && !m.obs.Primary.starting() {
		return
	}
	since := m.status.Release.WaitingSince
	if waited := m.now.Sub(since.Time); m.reached(since.Add(firstLook)) && waited < m.spec.Deadline {
		m.reached(m.now.Add(min(waited, rarestLook)))
	}
}

func lacks(pods Pods) string {
	switch {
	case !pods.Exists:
		return "it does not exist yet"
	case pods.Lacks == "" && pods.Unlisted && pods.Available > 0:
		return withTrouble("its Service has no ready endpoint", pods)
	}
	return withTrouble(cmp.Or(pods.Lacks, "its pods are starting"), pods)
}

func withTrouble(text string, pods Pods) string {
	if pods.Trouble == "" {
		return text
	}
	return fmt.Sprintf("%s (%s)", text, pods.Trouble)
}
