//go:build faults

package faults

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	flagger "github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/test/lab"
	"github.com/serin-dev/serin/test/lab/load"
)

var drainSeconds = flag.Int("drain", 10, "drainSeconds, which must outlast a starved Traefik's lag")

// rate is each client's requests a second.
const rate = 20

var v2 = lab.Version{Name: "v2"}

// day is one App under load, through the Gateway.
type day struct {
	*lab.App
	t          *testing.T
	controller *lab.Controller
	client     *load.Run
	// excused holds the times in which a fault itself kept requests from being answered.
	excused []span
}

type span struct{ from, to time.Time }

// newDay returns an App whose release goes to 25% and 50%. Edit it, then call start.
func newDay(t *testing.T) *day {
	t.Helper()
	app := cluster.HTTPApp(t)
	app.Canary.Spec.Service.DrainSeconds = new(int32(*drainSeconds))
	app.Canary.Spec.Analysis.OnNoData = flagger.NoDataWait
	return &day{App: app, t: t}
}

// pausing has the release wait at 25% for a Resume, and then go to 50%.
func (d *day) pausing() *day {
	analysis := &d.Canary.Spec.Analysis
	analysis.StepWeights, analysis.Steps = nil, []flagger.Step{{Weight: new(int32(25)), Pause: true}, {Weight: new(int32(50))}}
	return d
}

// outlasts waits until the status names a fault, and then lets the deadline pass. A deadline that
// was short from the start would also end releases whose pods are merely starved.
func (d *day) outlasts(pattern string) {
	d.t.Helper()
	d.says(pattern)
	d.patchCanary("{progressDeadlineSeconds: 20}")
}

func (d *day) start(flags ...string) *day {
	d.t.Helper()
	d.controller = d.Start(flags...)
	d.client = d.load(d.Gateway())
	return d
}

func (d *day) load(target load.Target) *load.Run {
	d.t.Helper()
	target.Rate = rate
	return lab.Load(d.t, target)
}

// reachStep pushes a version, and waits until it answers at the first step.
func (d *day) reachStep(version lab.Version) {
	d.t.Helper()
	d.Push(version)
	d.awaitStage(flagger.StageAnalysing)
	lab.Eventually(d.t, func() error {
		if len(d.client.Report().From(version.Name)) == 0 {
			return fmt.Errorf("%s has not answered", version.Name)
		}
		return nil
	})
}

func (d *day) awaitStage(stage flagger.Stage) {
	d.t.Helper()
	status := d.Await("stage "+string(stage), func(s lab.Status) bool { return s.Ended() || s.Release != nil && s.Release.Stage == stage })
	if status.Ended() {
		d.t.Fatalf("the release ended before stage %s: %s", stage, status.Says())
	}
}

// says waits until the Ready condition matches a pattern.
func (d *day) says(pattern string) (status lab.Status) {
	d.t.Helper()
	lab.Eventually(d.t, func() error {
		if status = d.Status(); !regexp.MustCompile(pattern).MatchString(status.Says()) {
			return fmt.Errorf("the status says %q, want %q", status.Says(), pattern)
		}
		return nil
	})
	d.t.Log("status:", status.Says())
	return status
}

func (d *day) promotes(version string) {
	d.t.Helper()
	d.AwaitEnd(flagger.PhaseSucceeded)
	d.says("^Promoted: the primary runs the target's revision")
	d.serves(version)
}

// rollsBack expects the release to fail for a cause, and a version to serve in its place.
func (d *day) rollsBack(cause, version string) {
	d.t.Helper()
	d.AwaitEnd(flagger.PhaseFailed)
	d.AwaitIdle()
	if says := d.Status().Says(); !regexp.MustCompile(cause).MatchString(says) {
		d.t.Errorf("the status says %q, want %q", says, cause)
	} else {
		d.t.Log("status:", says)
	}
	d.serves(version)
}

func (d *day) serves(version string) {
	d.t.Helper()
	if now := lab.Sample(d.t, d.client, 2*rate); now.Share(version) != 1 {
		d.t.Errorf("%s; want only %s", now, version)
	}
}

// recovers waits for a whole drain without a failure, and returns the answers since a time.
func (d *day) recovers(since time.Time) (report load.Report) {
	d.t.Helper()
	mended := time.Now()
	lab.Eventually(d.t, func() error {
		report = d.client.Report().Since(since)
		clean := mended
		for _, failure := range report.Failures() {
			if failure.Sent.After(clean) {
				clean = failure.Sent
			}
		}
		if len(report.Since(clean)) < *drainSeconds*rate {
			return fmt.Errorf("the service has not recovered: %s", report)
		}
		return nil
	})
	return report
}

// excuse lets the requests from a time until now fail.
func (d *day) excuse(from time.Time) { d.excused = append(d.excused, span{from, time.Now()}) }

// end stops the client, and fails the test for each failure that is not excused, or that a
// version other than the failing ones gave.
func (d *day) end(failing ...string) load.Report {
	d.t.Helper()
	report := d.client.Stop()
	d.t.Log("client:", report)
	ours := slices.DeleteFunc(report.Failures(), func(a load.Answer) bool {
		return slices.Contains(failing, a.Version) || slices.ContainsFunc(d.excused, func(s span) bool {
			return a.Sent.Add(a.Took).After(s.from) && a.Sent.Before(s.to)
		})
	})
	if len(ours) > 0 {
		d.t.Errorf("failures that no fault explains: %s", ours)
	}
	return report
}

func (d *day) patchCanary(spec string) {
	d.t.Helper()
	cluster.PatchYAML(d.t, d.Namespace, "{apiVersion: flagger.app/v1beta1, kind: Canary, metadata: {name: shop}, spec: "+spec+"}")
}

// handedBack waits until a deleted Canary and its primary are gone, and the target serves.
func (d *day) handedBack(version string) {
	d.t.Helper()
	cluster.AwaitGone(d.t, d.Namespace, "shop", &flagger.Canary{})
	lab.Eventually(d.t, func() error {
		if pods := d.CountPods(map[string]string{"app": "shop-primary"}); pods > 0 {
			return fmt.Errorf("the primary still has %d pods", pods)
		}
		return nil
	})
	d.serves(version)
}
