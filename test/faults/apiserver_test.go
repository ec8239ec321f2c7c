//go:build faults

package faults

import (
	"testing"

	flagger "github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/test/lab"
)

// This runs before the parallel tests, and alone. One controller has no lease and rides the outage
// out. The other's leader gives up its lease and exits, and the standby follows it.
func TestAPIServerRestarted(t *testing.T) {
	alone, elected := newDay(t).pausing(), newDay(t).pausing()
	p := elected.startPair()
	elected.Deploy()
	cluster.Create(t, elected.Canary)
	alone.start()
	elected.says("^Promoted: ")
	elected.client = elected.load(elected.Gateway())
	days := []*day{alone, elected}
	for _, d := range days {
		d.reachStep(v2)
	}

	cluster.WithoutAPIServer(t, func() { p.leader.AwaitExit(t) })
	p.succeed()
	for _, d := range days {
		if s := d.says("^Analysing: step 1 of 2"); s.FailedChecks > 0 || s.Release.Number != 1 {
			t.Errorf("after the outage, release %d has %d failed checks", s.Release.Number, s.FailedChecks)
		}
		d.Command(flagger.ActionResume)
	}
	elected.promotes("v2")
	elected.end()
	alone.promotes("v2")

	// Nothing can move traffic without the API server. The rollback must follow its return.
	alone.reachStep(lab.Version{Name: "bad", HTTPFailures: 0.5})
	cluster.WithoutAPIServer(t, func() {})
	alone.rollsBack("^(FuseBlown|ChecksFailed): ", "v2")
	alone.end("bad")
}
