package release

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
)

// Check is a metric's bounds.
type Check struct {
	Name string
	// Min and Max are inclusive, and infinite where there is no bound.
	Min, Max float64
	// Window is how far back the query looks, and so how long it warms up.
	Window time.Duration
	// Custom is set for a user's query, which cannot be kept from seeing the
	// requests of the release before.
	Custom bool
}

// impossible reports whether no traffic could give a built-in check that value.
func (c Check) impossible(value float64) bool {
	const rounding = 1e-6
	switch {
	case c.Custom:
		return false
	case c.Name == v1beta1.MetricSuccessRate:
		return value < -rounding || value > 100+rounding
	}
	return c.Name == v1beta1.MetricDuration && value < -rounding
}

func compileCheck(metric v1beta1.Metric) Check {
	check := Check{
		Name: metric.Name, Min: math.Inf(-1), Max: math.Inf(1), Window: metric.Window(),
		Custom: metric.Query != "" || metric.TemplateRef != nil,
	}
	threshold := *cmp.Or(metric.Threshold, new(0.0))
	switch bounds := metric.ThresholdRange; {
	case bounds != nil:
		check.Min, check.Max = *cmp.Or(bounds.Min, &check.Min), *cmp.Or(bounds.Max, &check.Max)
	case metric.Name == v1beta1.MetricSuccessRate:
		check.Min = threshold
	default:
		check.Max = threshold
	}
	return check
}

// margin is how far inside the bounds a value is. It is negative outside.
func (c Check) margin(value float64) float64 {
	margin := math.Inf(1)
	if !math.IsInf(c.Min, 0) {
		margin = value - c.Min
	}
	if !math.IsInf(c.Max, 0) {
		margin = min(margin, c.Max-value)
	}
	return margin
}

func (c Check) bound() string {
	var parts []string
	if !math.IsInf(c.Min, 0) {
		parts = append(parts, ">= "+strconv.FormatFloat(c.Min, 'f', -1, 64))
	}
	if !math.IsInf(c.Max, 0) {
		parts = append(parts, "<= "+strconv.FormatFloat(c.Max, 'f', -1, 64))
	}
	return strings.Join(parts, " and ")
}

func (c Check) evaluate(reading Reading, now time.Time) v1beta1.Check {
	check := v1beta1.Check{
		Name: c.Name, Bound: c.bound(), Source: reading.Source, Message: reading.Note, Time: seconds(now),
	}
	values := slices.DeleteFunc(slices.Clone(reading.Values), math.IsNaN)
	switch nonsense := slices.IndexFunc(values, c.impossible); {
	case reading.Error != "":
		check.Outcome, check.Message = v1beta1.CheckSourceBroken, reading.Error
	case c.Min > c.Max:
		check.Outcome, check.Message = v1beta1.CheckSourceBroken, "its thresholdRange admits no value"
	case nonsense >= 0:
		check.Outcome, check.Message = v1beta1.CheckSourceBroken, fmt.Sprintf("the source gives %.6g, which is impossible", values[nonsense])
	case len(values) == 0:
		check.Outcome = v1beta1.CheckNoData
	default:
		worst := slices.MinFunc(values, func(a, b float64) int { return cmp.Compare(c.margin(a), c.margin(b)) })
		check.Outcome, check.Value = v1beta1.CheckPassed, strconv.FormatFloat(worst, 'g', 6, 64)
		if c.margin(worst) < 0 {
			check.Outcome = v1beta1.CheckBreached
		}
	}
	return check
}

// roundOutcome is ordered: the worst of a round's checks is the round's.
type roundOutcome int

const (
	roundPending roundOutcome = iota
	roundPassed
	// roundWarm waits for a window to fill, which takes a known time.
	roundWarm
	// roundBlind waits for data, until the progress deadline.
	roundBlind
	roundFailed
)

// finding is what one check means for its round.
type finding struct {
	outcome roundOutcome
	reason  Reason
	message string
}

// round runs the rollout hooks and the metrics when they are due.
func (m *machine) round() roundOutcome {
	release := m.status.Release
	if release.DueAt == nil {
		release.DueAt = stamp(m.now.Add(m.spec.Interval))
	}
	result, done := m.ask(v1beta1.HookRollout, release.DueAt)
	if !done {
		return roundPending
	}
	m.scheduleRound(m.nextCall(result).Time, time.Time{})
	worst := m.weigh(result)
	if worst.outcome != roundPassed || release.ClosedGate == "" {
		release.Hindrance = worst.message
	}
	if worst.outcome == roundPassed {
		release.BlindSince = nil
	}
	switch worst.outcome {
	case roundWarm:
		m.inform(worst.reason, "%s", worst.message)
	case roundBlind:
		m.warn(worst.reason, "%s; the weight holds", worst.message)
		release.BlindSince = cmp.Or(release.BlindSince, stamp(m.now))
		if deadline := release.BlindSince.Add(m.spec.Deadline); !m.now.Before(deadline) {
			m.fail(worst.reason, fmt.Sprintf("%s, and the deadline of %s has passed", worst.message, m.spec.Deadline))
		} else {
			m.scheduleRound(release.DueAt.Time, deadline)
		}
	case roundFailed:
		m.warn(worst.reason, "%s (failed check %d of %d)", worst.message, m.status.FailedChecks+1, m.spec.Threshold)
		m.countFailure(worst.message)
	case roundPending, roundPassed:
	}
	return worst.outcome
}

func (m *machine) weigh(result Result) finding {
	if !result.Passed {
		return finding{roundFailed, ReasonHookFailed, result.Message}
	}
	if len(result.Readings) != len(m.spec.Checks) {
		return finding{roundWarm, ReasonWarmingUp, "analysis.metrics changed while it was being read"}
	}
	worst := finding{outcome: roundPassed}
	m.status.Checks = nil
	for i, check := range m.spec.Checks {
		outcome := check.evaluate(result.Readings[i], m.now)
		m.status.Checks = append(m.status.Checks, outcome)
		if found := m.interpret(check, outcome, result.At); found.outcome > worst.outcome {
			worst = found
		}
	}
	return worst
}

func (m *machine) interpret(check Check, outcome v1beta1.Check, at time.Time) finding {
	first := m.status.Release.FirstTrafficAt
	warm := first != nil && at.After(first.Add(check.Window))
	switch outcome.Outcome {
	case v1beta1.CheckBreached:
		message := fmt.Sprintf("%s is %s, and must be %s", check.Name, outcome.Value, outcome.Bound)
		if check.Custom && !warm && m.seesFailedRelease(at.Add(-check.Window)) {
			return finding{roundWarm, ReasonWarmingUp, message + ", but its window still covers the release before"}
		}
		return finding{roundFailed, ReasonCheckBreached, message}
	case v1beta1.CheckSourceBroken:
		return finding{roundBlind, ReasonSourceBroken, fmt.Sprintf("%s cannot be read: %s", check.Name, outcome.Message)}
	case v1beta1.CheckNoData:
		message := check.Name + " has no data"
		switch {
		case !warm:
			return finding{roundWarm, ReasonWarmingUp, message + " yet"}
		case m.spec.OnNoData == v1beta1.NoDataWait:
			return finding{roundBlind, ReasonNoData, message}
		case m.spec.OnNoData != v1beta1.NoDataPass:
			return finding{roundFailed, ReasonNoData, message + ": the canary may be getting no traffic"}
		}
	case v1beta1.CheckPassed:
	}
	return finding{outcome: roundPassed}
}

// seesFailedRelease reports whether a release that was not promoted ended after from.
func (m *machine) seesFailedRelease(from time.Time) bool {
	return slices.ContainsFunc(m.status.History, func(ending v1beta1.Ending) bool {
		return ending.EndedAt.After(from) && ending.Outcome != v1beta1.OutcomePromoted && ending.Outcome != v1beta1.OutcomeAdopted
	})
}

// countFailure ends the release as soon as the threshold is reached.
func (m *machine) countFailure(message string) {
	m.status.Release.Hindrance = message
	m.status.FailedChecks++
	if m.status.FailedChecks >= m.spec.Threshold {
		m.fail(ReasonChecksFailed, fmt.Sprintf("failed checks reached the threshold of %d; the last: %s", m.spec.Threshold, message))
	}
}
