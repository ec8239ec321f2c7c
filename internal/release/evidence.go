package release

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/judge"
	"github.com/serin-dev/serin/internal/problem"
)

// The reasons that the judge gives.
const (
	ReasonFuseBlown    Reason = "FuseBlown"
	ReasonCanaryWorse  Reason = "CanaryWorse"
	ReasonInconclusive Reason = "Inconclusive"
)

// Judging is the judge's part of a Spec.
type Judging struct {
	v1beta1.Judge
	// Tolerance is the error rate that the manifest's own success-rate check accepts.
	Tolerance float64
	// BuiltIn is set if a built-in check is listed. Scrape answers those too.
	BuiltIn bool
}

// Evidence is what a source has told of one release.
type Evidence struct {
	Release int32
	// Frames includes all that the judge has not consumed.
	Frames []judge.Frame
	// Source names what is read, and Error says why that fails. Both are empty until the first answer.
	Source, Error string
	// Current is set while the frames reach to the present.
	Current bool
}

// EvidenceWant says what to read for a release.
type EvidenceWant struct {
	Release int32
	// Frames is set if the judge wants them, and not just the built-in checks.
	Frames bool
	// Cursor is the end of the consumed frames, and Since the start of the
	// comparison. Either is zero before there is one.
	Cursor, Since time.Time
}

// WantsEvidence reports whether a release in this status needs a source.
// Reading starts while the canary's pods do, so that it misses no request.
func WantsEvidence(spec Spec, status v1beta1.CanaryStatus) (EvidenceWant, bool) {
	m := &machine{spec: spec, status: status}
	if !m.underAnalysis() || m.inStage(v1beta1.StageHeld) || spec.Suspend || spec.SkipAnalysis || spec.Deleting {
		return EvidenceWant{}, false
	}
	// A fault in the spec or the router can leave no steps, while the canary keeps its traffic.
	compares := spec.comparesAny(spec.Steps) || m.comparing()
	want := EvidenceWant{
		Release: status.Release.Number, Cursor: judge.Cursor(status.Judge),
		Frames: spec.Judging.Mode != v1beta1.JudgeOff && compares,
	}
	if status.Judge != nil && status.Judge.Since != nil {
		want.Since = status.Judge.Since.Time
	}
	return want, want.Frames || spec.Judging.BuiltIn && spec.Judging.MayScrape()
}

func compileJudging(canary *v1beta1.Canary) Judging {
	j := Judging{Judge: canary.Judge()}
	for _, metric := range canary.Spec.Analysis.Metrics {
		j.BuiltIn = j.BuiltIn || metric.Name == v1beta1.MetricSuccessRate || metric.Name == v1beta1.MetricDuration
		if check := compileCheck(metric); metric.Name == v1beta1.MetricSuccessRate && check.Min >= 0 && !check.Custom {
			j.Tolerance = max(j.Tolerance, 1-check.Min/100)
		}
	}
	return j
}

func (s Spec) validateJudging() error {
	if err := s.Judging.Counters.Validate(); err != nil {
		return problem.New(problem.InvalidSpec, "analysis.judge.counters.%v", err)
	}
	if s.Judging.Mode == v1beta1.JudgeEnforce && !s.SkipAnalysis && !s.comparesAny(s.Steps) {
		return problem.New(problem.InvalidSpec, "analysis.judge.mode is Enforce, but at no step do both versions serve like clients: "+
			"add a mirrored step or a weight from 1 to 99 without match or sessionAffinity, or use Advise with metrics")
	}
	return nil
}

// unlike says why the versions cannot be compared under this traffic, or returns "".
func (s Spec) unlike(traffic v1beta1.Traffic) string {
	switch {
	case isDark(traffic):
		return "the canary has no share of the traffic"
	case len(traffic.Match) > 0:
		return "matched requests are unlike the primary's"
	case traffic.Weight == 100:
		return "the primary has no share of the traffic"
	case s.Sticky && traffic.Weight > 0:
		return "cookies give the versions unlike clients"
	}
	return ""
}

func (s Spec) comparesAny(steps []Step) bool {
	return slices.ContainsFunc(steps, func(step Step) bool { return s.unlike(step.Traffic) == "" })
}

// comparing reports whether the versions can be compared under the traffic that they have now.
func (m *machine) comparing() bool {
	return m.status.Traffic != nil && m.spec.unlike(m.status.Traffic.Traffic) == ""
}

// consultJudge feeds the judge what is new, and reports whether that failed the release.
func (m *machine) consultJudge() bool {
	settings, traffic, before := m.spec.Judging, m.status.Traffic, m.status.Judge
	switch {
	case settings.Mode == v1beta1.JudgeOff:
		m.status.Judge = nil
		return false
	case m.spec.SkipAnalysis || m.inStage(v1beta1.StageHeld) || traffic == nil || m.status.Release.Step == 0 && before == nil:
		return false
	case m.spec.unlike(traffic.Traffic) != "":
		m.status.Judge = judge.Suspend(before, "not compared: "+m.spec.unlike(traffic.Traffic))
		return false
	}
	// Until the routes hold a new split, the one before it is still in force.
	start := traffic.WrittenAt
	if start == nil && before != nil {
		start = before.StepStart
	}
	// Routes that cannot be read still carry what was last applied.
	if start = cmp.Or(start, m.status.Release.StepStartedAt); start == nil {
		return false
	}
	agreed, evidence := m.judgeAgrees(), m.evidence()
	state := judge.Observe(before, judge.Step{Start: start.Time, Tolerance: settings.Tolerance}, evidence.Frames)
	m.status.Judge = state
	m.noteSource(evidence)
	if !agreed && m.judgeAgrees() {
		m.hurryRound()
	}
	return m.actOnVerdict(before != nil && before.Verdict == state.Verdict)
}

func (m *machine) evidence() Evidence {
	if m.obs.Evidence.Release != m.status.Release.Number {
		return Evidence{}
	}
	return m.obs.Evidence
}

// noteSource keeps the first error of an outage, since its wording may change with each try.
func (m *machine) noteSource(evidence Evidence) {
	state := m.status.Judge
	switch {
	case evidence.Error != "" && state.FailingSince == nil:
		state.Source, state.Error, state.FailingSince = evidence.Source, evidence.Error, new(seconds(m.now))
	case evidence.Error == "" && evidence.Source != "":
		state.Source, state.Error, state.FailingSince = evidence.Source, "", nil
	}
	if state.Error != "" && state.Verdict == v1beta1.JudgeNoEvidence {
		state.Message = "not compared: the source cannot be read"
	}
}

// actOnVerdict reports whether it failed the release. In Advise only the fuse does.
func (m *machine) actOnVerdict(known bool) bool {
	state, enforce := m.status.Judge, m.spec.Judging.Mode == v1beta1.JudgeEnforce
	switch {
	case state.Verdict == v1beta1.JudgeBroken:
		m.fail(ReasonFuseBlown, state.Message)
	case state.Verdict == v1beta1.JudgeWorse && enforce:
		m.fail(ReasonCanaryWorse, state.Message)
	case enforce && state.FailingSince != nil && m.reached(state.FailingSince.Add(m.spec.Deadline)):
		m.fail(ReasonSourceBroken, fmt.Sprintf("the judge's source cannot be read: %s, and the deadline of %s has passed", state.Error, m.spec.Deadline))
	case state.Verdict == v1beta1.JudgeWorse && !known:
		m.warn(ReasonCanaryWorse, "%s; the judge only advises, so the release goes on", state.Message)
		return false
	default:
		return false
	}
	return true
}

// enforcing reports whether the judge decides when this step ends.
func (m *machine) enforcing() bool {
	return m.spec.Judging.Mode == v1beta1.JudgeEnforce && m.status.Release.Step > 0 && m.spec.unlike(m.step().Traffic) == ""
}

// judgeAgrees reports whether the judge lets the release leave its step.
func (m *machine) judgeAgrees() bool {
	if !m.enforcing() {
		return true
	}
	state := m.status.Judge
	if state == nil || state.Error != "" || !m.evidence().Current {
		return false
	}
	ahead := m.spec.Steps[min(int(m.status.Release.Step), len(m.spec.Steps)):]
	return judge.MayLeave(state, !m.spec.comparesAny(ahead)) ||
		m.spec.Judging.OnInconclusive == v1beta1.InconclusivePromote && state.Verdict == v1beta1.JudgeUndecided && m.inconclusive()
}

// stepEnd is when the step's own time is up.
func (m *machine) stepEnd() time.Time {
	return cmp.Or(m.status.Release.StepStartedAt, stamp(m.now)).Add(m.step().Duration)
}

func (m *machine) inconclusive() bool { return m.reached(m.stepEnd().Add(m.spec.Judging.Patience())) }

// hurryRound spares a step that only the judge was holding the wait for its next round.
func (m *machine) hurryRound() {
	release := m.status.Release
	if m.inStage(v1beta1.StageAnalysing) && release.Hindrance == "" && !m.now.Before(m.stepEnd()) &&
		release.DueAt != nil && release.DueAt.After(m.now) {
		release.DueAt = stamp(m.now)
	}
}

// awaitJudge says why the judge holds a step whose time is up, and reports whether that failed the release.
func (m *machine) awaitJudge() bool {
	state := m.status.Judge
	if state == nil || m.now.Before(m.stepEnd()) || m.judgeAgrees() {
		return false
	}
	why := state.Message
	if state.Error != "" {
		why = "its source cannot be read: " + state.Error
	}
	m.doing += "; the judge holds it: " + why
	switch {
	case state.Error != "" || state.Verdict == v1beta1.JudgeClear || !m.inconclusive():
	case m.spec.Judging.OnInconclusive == v1beta1.InconclusiveFail && !m.evidence().Current:
		// After a restart, the evidence that decides may not have been read yet.
	case m.spec.Judging.OnInconclusive == v1beta1.InconclusiveFail:
		m.fail(ReasonInconclusive, "the evidence did not decide in time: "+why)
		return true
	default:
		m.stall = &problem.Problem{Reason: problem.Reason(ReasonInconclusive),
			Message: why + "; send more traffic, or run `serin promote` or `serin abort`"}
	}
	return false
}

// stopJudgesClocks makes the judge's deadlines start again once the release moves.
func (m *machine) stopJudgesClocks() {
	if state := m.status.Judge; state != nil {
		state.Error, state.FailingSince = "", nil
	}
	// The wait for a verdict counts from the step's end, so the step starts over.
	if m.spec.Judging.Mode == v1beta1.JudgeEnforce && m.underAnalysis() && m.comparing() {
		m.status.Release.StepStartedAt = nil
	}
}

// forgetEvidence gives a held release a fresh trial, on requests from now on.
func (m *machine) forgetEvidence() {
	if m.status.Judge != nil {
		m.status.Judge = &v1beta1.JudgeStatus{Verdict: v1beta1.JudgeNoEvidence, Cursor: stamp(m.now)}
		m.status.Release.StepStartedAt = stamp(m.now)
	}
}
