package story

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	flagger "github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/test/lab"
	"github.com/serin-dev/serin/test/lab/load"
)

// clientPeriod is how often the client's view is shown.
const clientPeriod = 4 * time.Second

// screen prints a line for each thing that has changed.
type screen struct {
	out   io.Writer
	start time.Time

	state, checks, verdict string
	clientShown            time.Time
}

func (s *screen) chapter(title string) {
	fmt.Fprintf(s.out, "\n== %s\n", title)
	s.clientShown = time.Now()
}

func (s *screen) line(who, text string) {
	fmt.Fprintf(s.out, "%4.0fs  %-7s %s\n", time.Since(s.start).Seconds(), who, text)
}

func (s *screen) ifChanged(shown *string, who, text string) {
	if text != *shown && text != "" {
		s.line(who, text)
	}
	*shown = text
}

func (s *screen) progress(status lab.Status, traffic *load.Run) {
	var checks []string
	for _, check := range status.Checks {
		checks = append(checks, fmt.Sprintf("%s %s (%s) %s", check.Name, check.Value, check.Bound, check.Outcome))
	}
	s.ifChanged(&s.checks, "checks", strings.Join(checks, "; "))
	if release := status.Release; release != nil && release.Verdict != nil {
		s.ifChanged(&s.verdict, "verdict", fmt.Sprintf("%s: %s", release.Verdict.Outcome, release.Verdict.Message))
	}
	state := string(status.Phase)
	if status.Phase == flagger.PhaseProgressing {
		state = fmt.Sprintf("Progressing, weight %d%%", status.CanaryWeight)
	}
	s.ifChanged(&s.state, "serin", state)
	if traffic != nil && time.Since(s.clientShown) >= clientPeriod {
		s.line("client", shares(traffic.Report().Since(s.clientShown)))
		s.clientShown = time.Now()
	}
}

func shares(report load.Report) string {
	var text strings.Builder
	for _, version := range slices.Sorted(maps.Keys(report.Versions())) {
		fmt.Fprintf(&text, "%s %3.0f%%  ", version, 100*report.Share(version))
	}
	return fmt.Sprintf("%-18s%d of %d calls failed", text.String(), len(report.Failures()), len(report))
}

func (s *screen) total(title, version string, report load.Report) {
	failures := report.Failures()
	fmt.Fprintf(s.out, "%s %d of %d calls failed (%d errors from %s, %d dropped)\n",
		title, len(failures), len(report), len(failures.From(version)), version, len(failures.Dropped()))
}
