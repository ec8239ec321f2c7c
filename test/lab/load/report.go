package load

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Answer is what the client saw of one request.
type Answer struct {
	Sent time.Time
	Took time.Duration
	// Version is empty if the demo service did not answer.
	Version string
	Err     error
}

// Report is a list of answers, in the order in which they arrived.
type Report []Answer

func (r Report) where(keep func(Answer) bool) Report {
	var kept Report
	for _, answer := range r {
		if keep(answer) {
			kept = append(kept, answer)
		}
	}
	return kept
}

// Since keeps the requests sent at or after a time.
func (r Report) Since(start time.Time) Report {
	return r.where(func(a Answer) bool { return !a.Sent.Before(start) })
}

// From keeps the answers of one version.
func (r Report) From(version string) Report {
	return r.where(func(a Answer) bool { return a.Version == version })
}

// Failures keeps the requests that failed.
func (r Report) Failures() Report {
	return r.where(func(a Answer) bool { return a.Err != nil })
}

// Dropped keeps the failures that no version answered: the fault of the route, not of the service.
func (r Report) Dropped() Report { return r.Failures().From("") }

// Share is the part of the answers that one version gave, from 0 to 1.
func (r Report) Share(version string) float64 {
	return float64(len(r.From(version))) / float64(max(1, len(r)))
}

// First returns when a version's first answer arrived, or false if there is none.
func (r Report) First(version string) (time.Time, bool) {
	answers := r.From(version)
	if len(answers) == 0 {
		return time.Time{}, false
	}
	return answers[0].Sent.Add(answers[0].Took), true
}

// Versions counts the answers of each version.
func (r Report) Versions() map[string]int {
	counts := map[string]int{}
	for _, answer := range r {
		if answer.Version != "" {
			counts[answer.Version]++
		}
	}
	return counts
}

// String gives the counts, then a line for each cause of failure with its times.
func (r Report) String() string {
	var text strings.Builder
	failures, versions := r.Failures(), r.Versions()
	fmt.Fprintf(&text, "%d of %d requests failed", len(failures), len(r))
	for _, version := range slices.Sorted(maps.Keys(versions)) {
		fmt.Fprintf(&text, "; %s answered %d", version, versions[version])
	}
	causes := map[string]Report{}
	for _, failure := range failures {
		cause := cmp.Or(failure.Version, "no version") + ": " + localPort.ReplaceAllString(failure.Err.Error(), "->")
		causes[cause] = append(causes[cause], failure)
	}
	const clock = "15:04:05.000"
	for _, cause := range slices.Sorted(maps.Keys(causes)) {
		same := causes[cause]
		fmt.Fprintf(&text, "\n  %d from %s to %s, %s", len(same), same[0].Sent.Format(clock), same[len(same)-1].Sent.Format(clock), cause)
	}
	return text.String()
}

// localPort is the part of a network error that differs between requests with the same cause.
var localPort = regexp.MustCompile(`:\d+->`)
