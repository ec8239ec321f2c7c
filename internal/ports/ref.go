// Package ports holds the one rule for port references, and lists the ports of
// Services and Canaries. It does no I/O.
//
// A reference that is a number means a Service's own port. Any other means the
// name of the workload's port. Neither falls back to the other.
package ports

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Ref is a port reference as the user wrote it.
type Ref string

// RefOf reads a field that takes a number or a string: 80 and "80" are the same.
func RefOf(value intstr.IntOrString) Ref { return Ref(value.String()) }

// Number returns the Service port that r means, and false if r is a name.
func (r Ref) Number() (int, bool) {
	n, err := strconv.Atoi(string(r))
	return n, err == nil && n > 0
}

// Validate checks the syntax alone.
func (r Ref) Validate() error {
	if n, isNumber := r.Number(); isNumber && n <= math.MaxUint16 {
		return nil
	}
	if len(validation.IsValidPortName(strings.Map(lowerASCII, string(r)))) == 0 {
		return nil
	}
	return fmt.Errorf("%.40q is not a port reference: write a number from 1 to 65535, or a name of up to "+
		"15 letters, digits and single inner hyphens with at least one letter", string(r))
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r - 'A' + 'a'
	}
	return r
}
