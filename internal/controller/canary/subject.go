package canary

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/metrics/catalog"
	"github.com/serin-dev/serin/internal/metrics/check"
)

// subjectLife is a backstop, for a change of pods that their workload never reported.
const subjectLife = 5 * time.Minute

// subjects spares a release's checks and its feed from listing its pods for
// each query. A workload reports each pod that comes or goes, so the list
// holds for as long as both workloads keep their versions.
type subjects struct {
	current atomic.Pointer[versions]
	known   atomic.Pointer[knownSubject]
}

// versions are the workloads'. They are empty for kinds that do not follow their pods.
type versions struct{ target, primary string }

type knownSubject struct {
	catalog.Subject
	from       versions
	generation int64
	at         time.Time
}

type describer func(context.Context) (catalog.Subject, error)

// followPods notes the workloads' latest versions, for as long as there is a release.
func (p *pass) followPods(s *scene) {
	if p.subjects == nil || p.canary.Status.Release == nil {
		p.subjects = &subjects{}
	}
	p.subjects.current.Store(&versions{target: s.workloads.Target.Version, primary: s.workloads.Primary.Version})
}

// describer works from any goroutine, on a copy of the Canary.
func (p *pass) describer(canary *v1beta1.Canary) describer {
	live, provider := p.Cluster.Live, p.Provider
	return p.subjects.through(canary.Generation, func(ctx context.Context) (catalog.Subject, error) {
		return check.Describe(ctx, live, canary, provider)
	})
}

// through returns a describer that asks the given one only after a change. That
// one describes the Canary at a generation, which a slow call can outlast.
func (s *subjects) through(generation int64, describe describer) describer {
	return func(ctx context.Context) (catalog.Subject, error) {
		from := *s.current.Load()
		if known := s.known.Load(); known != nil && known.from == from && known.generation == generation && time.Since(known.at) < subjectLife {
			return known.Subject, nil
		}
		subject, err := describe(ctx)
		if err == nil && from.target != "" && from.primary != "" {
			s.known.Store(&knownSubject{subject, from, generation, time.Now()})
		}
		return subject, err
	}
}
