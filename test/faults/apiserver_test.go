//go:build faults

package faults

import (
	"net/http"
	"testing"
	"time"

	flagger "github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/test/lab"
)

// This runs before the parallel tests, and alone. Two controllers have no lease and ride the outage
// out, one of them with a bad canary. The third release's leader exits, and its standby follows it.
func TestAPIServerRestarted(t *testing.T) {
	good, bad, elected := newDay(t).pausing(), newDay(t).pausing(), newDay(t).pausing()
	// The fuse could end the release before the outage begins.
	bad.Canary.Spec.Analysis.Judge = &flagger.Judge{Mode: flagger.JudgeOff}
	// A hook whose Secret cannot be read meanwhile has not failed.
	good.hook(flagger.HookRollout, "1m", func(http.ResponseWriter, *http.Request) {})
	good.Canary.Spec.Analysis.Webhooks[0].SecretRef = &flagger.SecretRef{Name: "key"}
	cluster.CreateYAML(t, good.Namespace, "{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {header.X-Key: open}}")
	p := elected.startPair()
	days := []*day{good, elected, bad}
	for _, d := range days {
		if d != elected {
			cluster.StartController(t, "-namespace="+d.Namespace)
		}
		d.Deploy()
		cluster.Create(t, d.Canary)
	}
	for _, d := range days {
		d.says("^Promoted: ")
		d.client = d.load(d.Gateway())
	}
	good.reachStep(v2)
	elected.reachStep(v2)
	bad.reachStep(lab.Version{Name: "bad", HTTPFailures: 0.5})

	killed := time.Now()
	cluster.WithoutAPIServer(t, func() { p.leader.AwaitExit(t) })
	back := time.Now()
	t.Logf("the API server was away for %.0f s", back.Sub(killed).Seconds())
	p.succeed()
	for _, d := range []*day{good, elected} {
		if s := d.says("^Analysing: step 1 of 2"); s.FailedChecks > 0 || s.Release.Number != 1 {
			t.Errorf("after the outage, release %d has %d failed checks", s.Release.Number, s.FailedChecks)
		}
		d.Command(flagger.ActionResume)
	}
	bad.rollsBack("^ChecksFailed: .*request-success-rate is", "v1")
	answers := bad.end("bad").From("bad")
	t.Logf("the bad version's last answer came %.0f s after that", answers[len(answers)-1].Sent.Sub(back).Seconds())
	for _, d := range []*day{good, elected} {
		d.promotes("v2")
		d.end()
	}
}
