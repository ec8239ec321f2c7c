// Package problem marks the faults that only a user can mend. They become
// conditions, while every other error is retried.
package problem

import (
	"errors"
	"fmt"
	"strings"
)

// Reason is a condition's reason, in UpperCamelCase.
type Reason string

// Reasons that several packages share. A package declares the rest itself.
const (
	InvalidSpec  Reason = "InvalidSpec"
	Unsupported  Reason = "UnsupportedFeature"
	MissingCRD   Reason = "MissingCRD"
	NameConflict Reason = "NameConflict"
)

// Problem is a fault that a retry cannot mend.
type Problem struct {
	Reason Reason
	// Message names the field and the remedy.
	Message string
}

func (p *Problem) Error() string { return p.Message }

// maxMessage bounds what a message quotes from a spec.
const maxMessage = 2000

// New returns a Problem as an error.
func New(reason Reason, format string, args ...any) error {
	return &Problem{Reason: reason, Message: Shorten(fmt.Sprintf(format, args...), maxMessage)}
}

// Shorten keeps about so many bytes of a message. A long one loses its middle,
// between the field and the remedy.
func Shorten(message string, keep int) string {
	if len(message) <= keep {
		return message
	}
	return strings.ToValidUTF8(message[:keep/2]+"…"+message[len(message)-keep/2:], "")
}

// From returns the first Problem in err, or nil.
func From(err error) *Problem {
	p, _ := errors.AsType[*Problem](err)
	return p
}
