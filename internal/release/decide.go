package release

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/problem"
)

// Decision is what to store, and then what to do.
type Decision struct {
	Status v1beta1.CanaryStatus
	// Changed is set when Status differs from the one that was given.
	Changed bool
	Want    Want
	Calls   []Call
	// Events are to be sent once Status is stored.
	Events []Event
	// Finalizer is set while the Canary must not go away.
	Finalizer bool
	// Wake is when to decide again if nothing changes. Zero is never.
	Wake time.Time

	// advised is set if no step or ending waits for the judge's all-clear.
	advised bool
}

// machine is one run of Decide. Each stage is a method that states what it
// wants, and either enters another stage or says what it is waiting for.
type machine struct {
	spec Spec
	obs  Observation
	now  time.Time

	status v1beta1.CanaryStatus
	events []Event
	// handedBack is set when a deleted Canary may go.
	handedBack bool
	pass
}

// pass is the output of the stage that runs last.
type pass struct {
	want  Want
	calls []Call
	wake  time.Time
	// doing says what the stage is waiting for, and stall why that needs a person.
	doing string
	stall *problem.Problem
	// awaited is set if the progress deadline is running.
	awaited bool
	// unanswered is the type of a call that has been due for an interval.
	unanswered v1beta1.HookType
}

// Decide returns the next status and the state that goes with it. It is safe
// to call at any time and any number of times: each stage ends only on what
// has been observed, so a Decision that is lost or half done is made again.
func Decide(spec Spec, status v1beta1.CanaryStatus, obs Observation, now time.Time) Decision {
	m := &machine{spec: spec, obs: obs, now: now.Truncate(time.Microsecond), status: *status.DeepCopy()}
	switch {
	case spec.Deleting && !spec.Revert:
		return Decision{Status: status}
	case spec.Suspend && !spec.Deleting:
		m.freeze("spec.suspend is set")
	case m.claim():
		m.run()
		m.retire(status)
	default:
		m.freeze("")
		m.handedBack = true
	}
	changed := m.report(status)
	return Decision{
		Status: m.status, Changed: changed, Want: m.want, Calls: m.calls, Events: m.events, Wake: m.wake,
		Finalizer: spec.Revert && (!spec.Deleting || !m.handedBack), advised: spec.Judging.Mode == v1beta1.JudgeAdvise,
	}
}

// claim makes sure that the status is Serin's and is about this target. It
// returns false if nothing may be touched.
func (m *machine) claim() bool {
	switch {
	case m.obs.HandsOff, m.spec.Deleting && !m.obs.Target.Exists:
		return false
	case m.status.Workload == m.spec.Workload:
		return true
	case m.status.Workload != "" && m.status.Release != nil:
		m.stall = &problem.Problem{Reason: problem.InvalidSpec, Message: fmt.Sprintf(
			"targetRef changed during a release: set it back to %s until the release ends", m.status.Workload)}
		return false
	case m.obs.Problem != nil && (!m.spec.Deleting || !m.obs.Primary.Exists), m.obs.Target.Revision == "":
		return false
	case m.status.Workload == "" && m.canTakeOver():
		m.takeOver()
	case m.spec.Deleting && !m.obs.Primary.Exists:
		return false
	default:
		m.beginAdoption()
	}
	m.status.Workload = m.spec.Workload
	return true
}

// freeze changes nothing, and stops the deadlines.
func (m *machine) freeze(why string) {
	m.doing = why
	if m.status.Phase == "" {
		m.status.Phase = v1beta1.PhaseInitializing
	}
	if release := m.status.Release; release != nil {
		release.BlindSince = nil
		m.stopJudgesClocks()
	}
	m.obey()
}

func (m *machine) run() {
	m.status.Revisions.Target = m.obs.Target.Revision
	m.trackTraffic()
	if m.spec.Deleting {
		m.beginHandBack()
	} else {
		m.noticeRevision()
	}
	m.trackCapacity()
	m.obey()
	// Stages follow one another at once, but an ending is stored on its own.
	for ended := m.lastEnding(); ; {
		stage := m.stage()
		m.pass = pass{want: m.steadyWant()}
		m.runStage()
		if m.stage() == stage {
			break
		}
		if m.lastEnding() != ended {
			m.pass = pass{want: m.steadyWant(), wake: m.now}
			break
		}
	}
	m.lookAgain()
	m.wantTraffic()
	m.callPostRollout()
}

func (m *machine) runStage() {
	if m.underAnalysis() && m.interrupted() {
		return
	}
	stages := map[v1beta1.Stage]func(){
		"":                           m.idle,
		v1beta1.StageCreatingPrimary: m.createPrimary,
		v1beta1.StageRouting:         m.routeToPrimary,
		v1beta1.StageRestarting:      m.restart,
		v1beta1.StageApproving:       m.approve,
		v1beta1.StageStarting:        m.start,
		v1beta1.StageTesting:         m.test,
		v1beta1.StageGating:          m.gate,
		v1beta1.StageScaling:         m.scale,
		v1beta1.StageShifting:        m.shift,
		v1beta1.StageAnalysing:       m.analyse,
		v1beta1.StageHeld:            m.hold,
		v1beta1.StagePromoting:       m.promote,
		v1beta1.StageStranded:        m.strand,
		v1beta1.StageReturning:       m.returnTraffic,
		v1beta1.StageDraining:        m.drain,
		v1beta1.StageScalingDown:     m.scaleDown,
		v1beta1.StageRestoring:       m.restore,
		v1beta1.StageHandingBack:     m.handBack,
	}
	if run, known := stages[m.stage()]; known {
		run()
		return
	}
	m.want = Want{}
	m.stall = &problem.Problem{Reason: "UnknownStage", Message: fmt.Sprintf(
		"a newer Serin wrote stage %q: run that version until the release ends", m.stage())}
}

// steadyWant is what every stage wants unless it says otherwise.
func (m *machine) steadyWant() Want {
	if m.spec.Deleting {
		return Want{}
	}
	want := Want{Services: true, WorkloadWant: WorkloadWant{Primary: m.status.Revisions.Promoted, PrimaryReplicas: m.status.PrimaryReplicas}}
	if m.status.Traffic != nil {
		want.Apex = SidePrimary
	}
	return want
}

// retire stores the revisions that the status names, and prunes the others.
func (m *machine) retire(before v1beta1.CanaryStatus) {
	m.want.Keep = kept(m.status)
	// One that was just dropped may be half stored, so it is pruned at least once.
	retired := slices.DeleteFunc(slices.Concat(kept(before), m.obs.Stored), func(revision v1beta1.Revision) bool {
		return slices.Contains(m.want.Keep, revision)
	})
	slices.Sort(retired)
	m.want.Prune = slices.Compact(retired)
	m.status.Revisions.Retired = nil
	if len(m.want.Prune) > 0 {
		m.status.Revisions.Retired = m.want.Prune
	}
}

func kept(status v1beta1.CanaryStatus) []v1beta1.Revision {
	revisions := append([]v1beta1.Revision{status.Revisions.Promoted}, status.Revisions.Previous...)
	if status.Release != nil && !slices.Contains(revisions, status.Release.Revision) {
		revisions = append(revisions, status.Release.Revision)
	}
	return slices.DeleteFunc(revisions, func(revision v1beta1.Revision) bool { return revision == "" })
}

func (m *machine) stage() v1beta1.Stage {
	if m.status.Release == nil {
		return ""
	}
	return m.status.Release.Stage
}

func (m *machine) inStage(stages ...v1beta1.Stage) bool { return slices.Contains(stages, m.stage()) }

func (m *machine) enter(stage v1beta1.Stage) {
	release := m.status.Release
	release.Stage, release.WaitingSince, release.DueAt = stage, nil, nil
}

// await says what the stage is waiting for, and reports whether the progress
// deadline has passed.
func (m *machine) await(format string, args ...any) bool {
	release := m.status.Release
	m.doing, m.awaited = fmt.Sprintf(format, args...), true
	if m.obs.Refusal != nil {
		m.doing += "; " + m.obs.Refusal.Message
	}
	if release.WaitingSince == nil {
		release.WaitingSince = stamp(m.now)
	}
	return m.reached(release.WaitingSince.Add(m.spec.Deadline))
}

// awaitOrStall is for a wait that has no safe way out.
func (m *machine) awaitOrStall(format string, args ...any) {
	if m.await(format, args...) {
		m.stall = &problem.Problem{Reason: problem.Reason(ReasonDeadline), Message: m.overdue()}
	}
}

func (m *machine) overdue() string {
	return fmt.Sprintf("no progress within the deadline: %s", m.doing)
}

// reached reports whether a time has come, and otherwise asks to wake then.
func (m *machine) reached(at time.Time) bool {
	if !m.now.Before(at) {
		return true
	}
	if m.wake.IsZero() || at.Before(m.wake) {
		m.wake = at
	}
	return false
}

func stamp(at time.Time) *metav1.MicroTime {
	return &metav1.MicroTime{Time: at.Truncate(time.Microsecond)}
}
