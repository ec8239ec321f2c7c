package canary

import (
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/kube"
	"github.com/serin-dev/serin/internal/problem"
)

const (
	reasonWriteRefused problem.Reason = "WriteRefused"
	reasonWriteFailed  problem.Reason = "WriteFailed"
	reasonTerminating  problem.Reason = "NamespaceTerminating"

	// failurePatience keeps a passing error out of Stalled, at which Flux and Helm give up.
	failurePatience = 5 * time.Second
)

// writes is what became of a Canary's last writes, for its next decision.
type writes struct {
	refusal *problem.Problem
	// restored is the revision that they put into the target.
	restored v1beta1.Revision

	// cause tells one refusal from another, and since is when it began.
	cause string
	since time.Time
}

// noteRefusal keeps the first of errs that belongs in the status, and reports
// whether that is news. A cause keeps its first wording: one with a port or a
// request's ID in it would have each try write the status, and so start another.
func (w *writes) noteRefusal(errs []error, now time.Time) bool {
	before := w.refusal
	for _, err := range errs {
		found := refusalOf(err)
		if found == nil {
			continue
		}
		if cause := causeOf(err); cause != w.cause {
			w.refusal, w.cause, w.since = nil, cause, now
		}
		if w.refusal == nil && (found.Reason != reasonWriteFailed || now.Sub(w.since) >= failurePatience) {
			w.refusal = found
		}
		return w.refusal != before
	}
	w.refusal, w.cause = nil, ""
	return before != nil
}

// causeOf is the write that failed and the server's code, or else the whole text.
func causeOf(err error) string {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		write, _, _ := strings.Cut(err.Error(), ": ")
		return fmt.Sprint(write, " ", status.ErrStatus.Code)
	}
	return err.Error()
}

// refusalOf returns the part of an error that a user may have to mend.
func refusalOf(err error) *problem.Problem {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case !answered || isRace(err):
		return problem.From(err)
	case kube.IsTerminating(err):
		return &problem.Problem{Reason: reasonTerminating, Message: "the namespace is being deleted, so nothing is made again"}
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsRequestEntityTooLargeError(err):
		return &problem.Problem{Reason: reasonWriteRefused, Message: shorten(err.Error())}
	}
	return &problem.Problem{Reason: reasonWriteFailed, Message: shorten(err.Error())}
}

// toRetry returns the error to retry for, and a race only if there is no other.
func toRetry(errs []error) (race error) {
	for _, err := range errs {
		switch {
		case err == nil, problem.From(err) != nil, kube.IsTerminating(err):
		case isRace(err), apierrors.IsNotFound(err):
			race = errStale
		default:
			return err
		}
	}
	return race
}
