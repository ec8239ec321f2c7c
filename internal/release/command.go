package release

import (
	"fmt"
	"slices"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/problem"
)

// The reasons of a command's result.
const (
	CommandDone          problem.Reason = "Done"
	CommandRevisionMoved problem.Reason = "RevisionMoved"
	CommandWrongPhase    problem.Reason = "WrongPhase"
	CommandSuspended     problem.Reason = "Suspended"
	CommandNotPaused     problem.Reason = "NotPaused"
	CommandNoPrevious    problem.Reason = "NoPreviousRevision"
)

// obey runs the pending command. Its result is stored with its effect.
func (m *machine) obey() {
	command, last := m.obs.Command, m.status.LastCommand
	if command == nil || last != nil && last.UID == command.UID {
		return
	}
	// The last seconds of a failed release are no reason to refuse an Undo.
	if command.Action == v1beta1.ActionUndo && !m.spec.Suspend && m.inStage(v1beta1.StageDraining, v1beta1.StageScalingDown) && m.concluded() {
		return
	}
	result := &v1beta1.CommandResult{UID: command.UID, Action: command.Action}
	message, err := m.execute(*command)
	if refused := problem.From(err); refused != nil {
		result.Reason, result.Message = string(refused.Reason), refused.Message
		m.warn(ReasonCommandRefused, "%s (%s): %s", command.Action, command.Name, result.Message)
	} else {
		result.Accepted, result.Reason, result.Message = true, string(CommandDone), message
		m.inform(ReasonCommandAccepted, "%s (%s): %s", command.Action, command.Name, message)
	}
	m.status.LastCommand = result
}

// Current is the revision that a command for this status would act on.
func Current(status v1beta1.CanaryStatus, action v1beta1.Action) v1beta1.Revision {
	switch {
	case action == v1beta1.ActionUndo:
		return status.Revisions.Promoted
	case status.Release != nil:
		return status.Release.Revision
	}
	return status.Revisions.Target
}

func (m *machine) execute(command Command) (string, error) {
	switch current := Current(m.status, command.Action); {
	case m.spec.Suspend:
		return "", problem.New(CommandSuspended, "the Canary is suspended: unset spec.suspend first")
	case m.spec.Deleting || m.status.Workload != m.spec.Workload || m.status.Phase == v1beta1.PhaseInitializing:
		return "", m.wrongPhase("a Canary that is adopted and not being deleted")
	case command.Revision != "" && command.Revision != current:
		return "", problem.New(CommandRevisionMoved, "it is for revision %s, and the Canary is now at %s", command.Revision, current)
	}
	switch command.Action {
	case v1beta1.ActionPromote:
		return m.forcePromotion()
	case v1beta1.ActionAbort:
		return m.abort()
	case v1beta1.ActionPause:
		return m.pause()
	case v1beta1.ActionResume:
		return m.resume()
	case v1beta1.ActionRetry:
		return m.retry()
	case v1beta1.ActionUndo:
		return m.undo()
	}
	return "", problem.New(problem.InvalidSpec, "spec.action %q is unknown", command.Action)
}

func (m *machine) wrongPhase(needs string) error {
	return problem.New(CommandWrongPhase, "it needs %s, and the phase is %s", needs, m.status.Phase)
}

func (m *machine) forcePromotion() (string, error) {
	switch {
	case m.inStage(v1beta1.StageStranded):
		return m.retry()
	case !m.undecided():
		return "", m.wrongPhase("a release under analysis")
	}
	m.beginPromotion(ReasonCommanded, "a Promote command skipped the remaining steps")
	return fmt.Sprintf("promoting revision %s", m.status.Release.Revision), nil
}

func (m *machine) abort() (string, error) {
	if !m.undecided() && !m.inStage(v1beta1.StagePromoting, v1beta1.StageStranded) {
		return "", m.wrongPhase("a release that is not yet promoted")
	}
	m.rollBack(ReasonAborted, "an Abort command ended it")
	return fmt.Sprintf("rolling back revision %s", m.status.Release.Revision), nil
}

func (m *machine) pause() (string, error) {
	if !m.undecided() {
		return "", m.wrongPhase("a release under analysis")
	}
	m.status.Release.Paused = true
	return "the release keeps its traffic, and its checks go on", nil
}

// resume leaves one pause: a command's first, then the step's own.
func (m *machine) resume() (string, error) {
	release := m.status.Release
	switch {
	case !m.undecided():
		return "", m.wrongPhase("a release under analysis")
	case release.Paused:
		release.Paused = false
	case m.inStage(v1beta1.StageHeld):
		return m.retry()
	case m.step().Pause && !release.Resumed:
		release.Resumed = true
	default:
		return "", problem.New(CommandNotPaused, "the release is not paused")
	}
	// A round that has passed since the step's end need not be waited for again.
	if m.inStage(v1beta1.StageAnalysing) && release.Hindrance == "" && release.DueAt != nil && release.DueAt.After(m.now) &&
		release.StepStartedAt != nil && !m.now.Before(release.StepStartedAt.Add(m.step().Duration)) {
		release.DueAt = stamp(m.now)
	}
	return "the release goes on", nil
}

func (m *machine) retry() (string, error) {
	release, revisions := m.status.Release, &m.status.Revisions
	switch {
	case m.inStage(v1beta1.StageHeld):
		release.Verdict, release.BlindSince, release.Hindrance, m.status.FailedChecks = nil, nil, "", 0
		m.forgetEvidence()
		m.enter(v1beta1.StageAnalysing)
		return "the checks start again at this weight", nil
	case m.inStage(v1beta1.StageStranded):
		release.Number, revisions.Rejected = m.lastEnding()+1, ""
		m.beginPromotion(ReasonCommanded, "a command asked for another try")
		return fmt.Sprintf("promoting revision %s again", release.Revision), nil
	case revisions.Rejected == "" || revisions.Rejected == revisions.Promoted || release != nil && !m.concluded():
		return "", m.wrongPhase("a target whose revision failed or was undone")
	}
	revisions.Rejected = ""
	m.noticeRevision()
	return fmt.Sprintf("releasing revision %s again", revisions.Target), nil
}

func (m *machine) undo() (string, error) {
	revisions := &m.status.Revisions
	if m.status.Release != nil {
		return "", m.wrongPhase("no release in progress (abort that first)")
	}
	i := slices.IndexFunc(revisions.Previous, m.stored)
	if i < 0 {
		return "", problem.New(CommandNoPrevious, "no earlier good revision is stored")
	}
	release := m.newRelease(v1beta1.StagePromoting)
	release.Revision, revisions.Rejected = revisions.Previous[i], revisions.Target
	release.Verdict = verdict(v1beta1.OutcomeUndone, ReasonCommanded,
		"an Undo command put it back in place of %s, until the target changes", revisions.Promoted)
	if known := slices.IndexFunc(m.status.History, func(e v1beta1.Ending) bool { return e.Revision == release.Revision }); known >= 0 {
		release.Images = m.status.History[known].Images
	}
	m.status.Phase = v1beta1.PhasePromoting
	return fmt.Sprintf("returning to revision %s", release.Revision), nil
}
