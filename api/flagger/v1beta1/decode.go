package v1beta1

import (
	stdjson "encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/json"
)

// UnmarshalJSON records a value that does not fit its field in Malformed, instead of failing.
// The API server can hold such a value: Flagger's schema admits fractions, and
// no schema bounds a port reference. An error here would fail the list of all
// Canaries, and so let one of them stop the controller.
func (s *CanarySpec) UnmarshalJSON(data []byte) error {
	type plain CanarySpec
	s.Malformed = ""
	err := json.Unmarshal(data, (*plain)(s))
	if misfit, ok := errors.AsType[*stdjson.UnmarshalTypeError](err); ok {
		s.Malformed = fmt.Sprintf("spec.%s cannot hold %s: it takes a value of type %s", misfit.Field, misfit.Value, misfit.Type)
		return nil
	}
	return err
}
