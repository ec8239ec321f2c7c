//go:build faults

package faults

import (
	"testing"
	"time"

	"github.com/serin-dev/serin/test/lab"
)

func TestCanaryCrashesAtStart(t *testing.T) {
	t.Parallel()
	d := newDay(t).start()
	d.Push(lab.Version{Name: "crashing", NeverReady: true, CrashAfter: time.Millisecond})
	d.outlasts("^Starting: .*container shop keeps exiting")
	d.rollsBack("^ProgressDeadlineExceeded: .*container shop keeps exiting, last with code 1", "v1")
	d.end()
}

// The lab has no registry, so the pull fails at the node's own closed port.
func TestCanaryCannotBePulled(t *testing.T) {
	t.Parallel()
	d := newDay(t).start()
	cluster.Update(t, d.Deployment, func() { d.Deployment.Spec.Template.Spec.Containers[0].Image = "localhost/shop:missing" })
	d.outlasts("^Starting: .*container shop cannot pull")
	d.rollsBack("^ProgressDeadlineExceeded: .*container shop cannot pull image localhost/shop:missing", "v1")
	d.end()
}

func TestCanaryCrashesUnderTraffic(t *testing.T) {
	t.Parallel()
	d := newDay(t).pausing().start()
	d.reachStep(lab.Version{Name: "crashing", CrashAfter: 30 * time.Second})
	crashing := time.Now()
	d.Await("a verdict", lab.Status.Ended)
	if report := d.recovers(crashing); len(report.Failures()) > len(report)/4 {
		t.Errorf("more than the canary's share failed: %s", report)
	}
	d.excuse(crashing)
	d.rollsBack("^(CanaryUnavailable: .*container shop keeps exiting|FuseBlown|ChecksFailed)", "v1")
	d.end()
}
