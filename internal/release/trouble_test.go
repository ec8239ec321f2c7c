package release

import (
	"strings"
	"testing"
	"time"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
)

func TestACrashIsExplainedWhenTheEndpointsShowItFirst(t *testing.T) {
	m := &machine{status: statusAt(v1beta1.StageAnalysing, 20, ""), spec: Spec{Threshold: 5}}
	m.status.Release.Step = 1
	m.obs.Target = Pods{Exists: true, Desired: 2, Available: 2, Observed: true, Ready: true}
	if WantsTrouble(m.status, m.obs.Target, time.Time{}) {
		t.Error("healthy pods are looked at")
	}
	if m.obs.Target.Unlisted = true; WantsTrouble(m.status, m.obs.Target, time.Time{}) {
		m.obs.Target.Trouble = "container app keeps exiting"
	}
	if m.loseCanary(); !strings.Contains(m.events[0].Message, "no ready endpoint (container app keeps exiting)") {
		t.Errorf("the event says %q", m.events[0].Message)
	}
}

func TestPodsAreNotLookedForBeforeTheirControllerHasActed(t *testing.T) {
	now := time.Unix(1000, 0)
	for _, observed := range []bool{false, true} {
		m := &machine{status: statusAt(v1beta1.StageCreatingPrimary, 0, ""), spec: Spec{Deadline: time.Hour}, now: now}
		m.status.Release.WaitingSince, m.awaited = stamp(now.Add(-2*firstLook)), true
		m.obs.Primary = Pods{Exists: true, Desired: 2, Observed: observed}
		m.lookAgain()
		if looks, wakes := WantsTrouble(m.status, m.obs.Primary, now), !m.wake.IsZero(); looks != observed || wakes != observed {
			t.Errorf("with observed %t, it looks: %t, and wakes to look again: %t", observed, looks, wakes)
		}
	}
}
