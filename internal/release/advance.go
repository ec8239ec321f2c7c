package release

import (
	"cmp"
	"fmt"
	"time"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/problem"
)

// underAnalysis reports whether the canary is meant to be up and on trial.
func (m *machine) underAnalysis() bool {
	return m.inStage(v1beta1.StageStarting, v1beta1.StageTesting, v1beta1.StageGating, v1beta1.StageScaling,
		v1beta1.StageShifting, v1beta1.StageAnalysing, v1beta1.StageHeld)
}

// interrupted handles what can happen at any stage of the analysis, and
// reports whether the stage itself must not run.
func (m *machine) interrupted() bool {
	release, target, stage := m.status.Release, m.obs.Target, m.stage()
	m.keepCanary()
	switch {
	case !target.Exists:
		m.rollBack(ReasonTargetGone, "the target was deleted")
	case !m.spec.SkipAnalysis && m.rollbackSignalled():
	case m.consultJudge():
	case (release.Step > 0 || !m.dark()) && stage != v1beta1.StageStarting && target.Observed && target.Available == 0,
		target.Unlisted && !m.dark():
		m.loseCanary()
	case m.obs.Problem != nil && stage != v1beta1.StageHeld:
		if m.await("%s", m.obs.Problem.Message) {
			m.fail(Reason(m.obs.Problem.Reason), m.overdue())
		} else if !m.dark() {
			m.round()
		}
		return true
	case m.spec.SkipAnalysis && stage != v1beta1.StageStarting && stage != v1beta1.StageHeld && !release.Paused:
		m.beginPromotion(ReasonAnalysisSkipped, "skipAnalysis is set")
	default:
		m.followPlan()
	}
	return m.stage() != stage
}

// followPlan finds the release's place after an edit of the steps.
func (m *machine) followPlan() {
	release, digest := m.status.Release, m.spec.digest()
	if release.Plan == digest || len(m.spec.Steps) == 0 {
		return
	}
	if release.Step > 0 {
		release.Step, release.GatesPassed = m.spec.locate(m.status.Traffic.Traffic, release.Step), 0
		if m.inStage(v1beta1.StageGating, v1beta1.StageScaling) {
			m.enter(v1beta1.StageAnalysing)
		}
	}
	release.Plan, release.Steps = digest, int32(len(m.spec.Steps))
}

func (m *machine) rollbackSignalled() bool {
	release := m.status.Release
	if !m.spec.Hooks[v1beta1.HookRollback] {
		return false
	}
	if release.RollbackDueAt == nil {
		release.RollbackDueAt = stamp(m.now)
	}
	result, done := m.ask(v1beta1.HookRollback, release.RollbackDueAt)
	switch {
	case done && result.Passed:
		m.rollBack(ReasonRollbackHook, fmt.Sprintf("rollback hook %s asked for it", result.Hook))
		return true
	case done:
		release.RollbackDueAt = m.nextCall(result)
	}
	return false
}

// loseCanary takes traffic off a canary with no pod to serve it. If pods come
// back in time the steps start over, since the old ones proved nothing good.
func (m *machine) loseCanary() {
	release, held := m.status.Release, m.inStage(v1beta1.StageHeld)
	cause := "the canary has no available pod"
	if m.obs.Target.Available > 0 {
		cause = "the canary's Service has no ready endpoint"
	}
	cause = withTrouble(cause, m.obs.Target)
	m.warn(ReasonCanaryLost, "%s, so its traffic goes back to the primary", cause)
	m.status.FailedChecks++
	if held || m.status.FailedChecks >= m.spec.Threshold {
		m.rollBack(ReasonCanaryLost, cause)
		return
	}
	m.setTraffic(m.spec.Rest)
	release.Step, release.GatesPassed, release.Resumed, release.BlindSince = 0, 0, false, nil
	m.status.Phase = v1beta1.PhaseProgressing
	m.enter(v1beta1.StageGating)
}

// step returns the current step, which before the first is an empty one.
func (m *machine) step() Step {
	if number := int(m.status.Release.Step); number >= 1 && number <= len(m.spec.Steps) {
		return m.spec.Steps[number-1]
	}
	return Step{}
}

// nextStep returns the step ahead, or false if promotion comes next.
func (m *machine) nextStep() (Step, bool) {
	if number := int(m.status.Release.Step); number < len(m.spec.Steps) {
		return m.spec.Steps[number], true
	}
	return Step{Gates: m.spec.Final}, false
}

// gate asks the next step's gates. One that has opened is not asked again.
func (m *machine) gate() {
	release := m.status.Release
	next, _ := m.nextStep()
	for int(release.GatesPassed) < len(next.Gates) {
		hook := next.Gates[release.GatesPassed]
		m.doing = cmp.Or(release.Hindrance, fmt.Sprintf("asking the %s hooks", hook))
		result, done := m.askStage(hook)
		if !done {
			return
		}
		if !m.passGate(hook, result) {
			// The checks go on, and the gate is asked after each that passes.
			if due := release.DueAt; release.Step > 0 {
				m.enter(v1beta1.StageAnalysing)
				release.DueAt = due
			}
			return
		}
		release.GatesPassed++
	}
	m.enter(v1beta1.StageScaling)
}

func (m *machine) passGate(hook v1beta1.HookType, result Result) bool {
	release := m.status.Release
	if result.Passed {
		if release.Hindrance = ""; m.spec.Hooks[hook] {
			m.inform(ReasonGateOpened, "the %s hooks agreed", hook)
		}
		return true
	}
	release.DueAt = m.nextCall(result)
	m.doing = "waiting for approval: " + result.Message
	if release.ClosedGate != hook {
		if event := m.warn(ReasonGateClosed, "%s", m.doing); !result.Muted {
			event.Alert = SeverityWarn
		}
	}
	release.Hindrance, release.ClosedGate = m.doing, hook
	switch hook {
	case v1beta1.HookConfirmRollout:
		m.status.Phase = v1beta1.PhaseWaiting
	case v1beta1.HookConfirmPromotion:
		m.status.Phase = v1beta1.PhaseWaitingPromotion
	default:
	}
	return false
}

// scale gives the canary the pods for the next step, and then takes that step.
func (m *machine) scale() {
	release := m.status.Release
	next, more := m.nextStep()
	release.CanaryReplicas = max(release.CanaryReplicas, m.sizeFor(next.Traffic))
	if !m.clearToAdvance() {
		if m.inStage(v1beta1.StageScaling) && !m.dark() && m.round() == roundFailed && m.inStage(v1beta1.StageScaling) {
			due := release.DueAt
			m.enter(v1beta1.StageAnalysing)
			release.DueAt = due
		}
		return
	}
	if !more {
		m.beginPromotion(ReasonAnalysisPassed, fmt.Sprintf("all %d steps passed", len(m.spec.Steps)))
		return
	}
	m.takeStep(next)
}

func (m *machine) clearToAdvance() bool {
	release := m.status.Release
	switch {
	case release.Paused:
		m.doing = "paused: run `serin resume` to go on"
	case m.awaitCanary():
	case !m.trafficApplied():
		m.awaitRoute()
	case release.Step == 0 && !m.reached(m.obs.Turn):
		m.doing = "waiting for its turn, since many releases began at once"
	case release.RollbackDueAt != nil && m.spec.Hooks[v1beta1.HookRollback] && !release.RollbackDueAt.After(m.now):
		m.doing = "asking the rollback hooks"
	default:
		return true
	}
	return false
}

func (m *machine) takeStep(next Step) {
	release := m.status.Release
	if m.dark() && !isDark(next.Traffic) {
		release.FirstTrafficAt = nil
	}
	// Only a canary that stands in for a dead primary has more than its step.
	if m.primaryServes() || exposure(next.Traffic) >= exposure(m.status.Traffic.Traffic) {
		m.setTraffic(next.Traffic)
	}
	release.Step++
	release.GatesPassed, release.ClosedGate, release.Resumed, release.StepStartedAt = 0, "", false, nil
	m.status.Phase = v1beta1.PhaseProgressing
	m.enter(v1beta1.StageShifting)
}

func (m *machine) shift() {
	if !m.trafficApplied() {
		m.awaitRoute()
		return
	}
	release := m.status.Release
	release.StepStartedAt = stamp(m.now)
	release.FirstTrafficAt = cmp.Or(release.FirstTrafficAt, release.StepStartedAt)
	m.inform(ReasonStepStarted, "%s", m.describeStep())
	m.enter(v1beta1.StageAnalysing)
}

func (m *machine) awaitRoute() {
	if m.await("%s", m.routeLacks()) {
		m.fail(ReasonDeadline, m.overdue())
	}
}

// analyse runs rounds of checks until one passes after the step's time is up.
func (m *machine) analyse() {
	release, step := m.status.Release, m.step()
	release.StepStartedAt = cmp.Or(release.StepStartedAt, stamp(m.now))
	end := release.StepStartedAt.Add(step.Duration)
	paused := release.Paused || step.Pause && !release.Resumed
	m.shrinkPrimary()
	m.doing = m.describeStep()
	if paused {
		m.doing += "; paused until `serin resume`"
	}
	if release.Hindrance != "" {
		m.doing += "; " + release.Hindrance
	}
	// A pause ahead of all traffic has nothing to measure.
	if step.Pause && m.dark() {
		if release.FirstTrafficAt = nil; !paused && m.reached(end) && (release.DueAt == nil || m.reached(release.DueAt.Time)) {
			m.enter(v1beta1.StageGating)
		}
		return
	}
	if !paused && m.awaitJudge() {
		return
	}
	if release.DueAt == nil {
		m.scheduleRound(m.now.Add(m.spec.Interval), end)
	}
	switch {
	case m.round() != roundPassed:
	case paused || m.now.Before(end) || !m.judgeAgrees():
		m.scheduleRound(release.DueAt.Time, end)
	default:
		m.enter(v1beta1.StageGating)
	}
}

// scheduleRound sets the next round, and brings it forward to the step's end.
// The rollback hooks are asked along with it, so that they are heard in time.
func (m *machine) scheduleRound(at, end time.Time) {
	release := m.status.Release
	if end.After(m.now) && end.Before(at) {
		at = end
	}
	release.DueAt = stamp(at)
	m.reached(at)
	if release.RollbackDueAt != nil && release.RollbackDueAt.After(m.now) {
		release.RollbackDueAt = release.DueAt
	}
}

func (m *machine) describeStep() string {
	release, traffic := m.status.Release, m.status.Traffic
	gets := fmt.Sprintf("%d%% of the traffic", traffic.Weight)
	switch {
	case traffic.Weight == 0 && traffic.Mirror:
		gets = "mirrored requests"
	case traffic.Weight == 0:
		gets = "no live traffic"
	case len(traffic.Match) > 0:
		gets = fmt.Sprintf("%d%% of the matching requests", traffic.Weight)
	}
	return fmt.Sprintf("step %d of %d: the canary gets %s", release.Step, release.Steps, gets)
}

// hold keeps a failed release as it is, for a person to look at.
func (m *machine) hold() {
	cause := m.status.Release.Verdict
	m.stall = &problem.Problem{Reason: problem.Reason(cause.Reason),
		Message: cause.Message + "; onFailure is Hold, so run `serin abort`, `serin retry` or `serin promote`"}
}
