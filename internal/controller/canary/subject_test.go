package canary

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/serin-dev/serin/internal/metrics/catalog"
)

func TestPodsAreListedAgainOnlyAfterAChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s subjects
		for _, c := range []struct {
			what   string
			source subjectSource
			after  time.Duration
			err    error
			listed bool
		}{
			{"at first", subjectSource{1, "1", "1"}, 0, nil, true},
			{"with no change", subjectSource{1, "1", "1"}, time.Minute, nil, false},
			{"for a new target", subjectSource{1, "2", "1"}, 0, nil, true},
			{"for a new primary", subjectSource{1, "2", "2"}, 0, errors.New("away"), true},
			{"after a failure", subjectSource{1, "2", "2"}, 0, nil, true},
			{"for a new spec", subjectSource{2, "2", "2"}, 0, nil, true},
			{"in time", subjectSource{2, "2", "2"}, subjectLife, nil, true},
			{"for a kind with no versions", subjectSource{2, "", ""}, 0, nil, true},
			{"for that kind again", subjectSource{2, "", ""}, 0, nil, true},
		} {
			time.Sleep(c.after)
			s.current.Store(&c.source)
			listed := false
			subject, err := s.through(c.source.generation, func(context.Context) (catalog.Subject, error) {
				listed = true
				return catalog.Subject{Apex: "shop"}, c.err
			})(t.Context())
			if listed != c.listed || !errors.Is(err, c.err) || subject.Apex != "shop" {
				t.Errorf("%s: listed %t, and got %v, %v", c.what, listed, subject, err)
			}
		}
	})
}
