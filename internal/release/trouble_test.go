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
