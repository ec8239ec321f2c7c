package canary

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/contain"
	"github.com/serin-dev/serin/internal/evidence"
	"github.com/serin-dev/serin/internal/metrics/builtin"
	"github.com/serin-dev/serin/internal/metrics/check"
	"github.com/serin-dev/serin/internal/release"
)

// fetcher is shared, so that releases behind one proxy scrape it once.
var fetcher = evidence.NewFetcher()

// feed reads the evidence of one release, in a goroutine of its own. A nil feed reads nothing.
type feed struct {
	*evidence.Feed
	cancel context.CancelFunc
	of     feedKey
	pods   podCounts
}

// feedKey changes when a feed has to start again.
type feedKey struct {
	release    int32
	generation int64
	frames     bool
}

// podCounts changes when the pods to read do.
type podCounts struct {
	canary, primary int32
	unlisted        bool
}

func (f *feed) evidence() release.Evidence {
	if f == nil {
		return release.Evidence{}
	}
	return f.Evidence()
}

func (p *pass) stopFeed() {
	if p.feed != nil {
		p.feed.cancel()
		p.feed = nil
	}
}

// syncFeed runs a feed for as long as the stored status wants one.
func (p *pass) syncFeed(ctx context.Context, s *scene) {
	want, wanted := release.WantsEvidence(s.spec, p.canary.Status)
	key := feedKey{want.Release, p.canary.Generation, want.Frames}
	if p.feed != nil && (!wanted || p.feed.of != key) {
		p.stopFeed()
	}
	pods := podCounts{s.Target.Available, s.Primary.Available, s.Target.Unlisted}
	switch {
	case !wanted:
	case p.feed == nil:
		ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		p.feed = &feed{Feed: evidence.NewFeed(p.feedConfig(), want), cancel: cancel, of: key, pods: pods}
		contain.Go(ctx, p.feed.Run)
	default:
		p.feed.Want(want)
		if p.feed.pods != pods {
			p.feed.pods = pods
			p.feed.Replan()
		}
	}
}

func (p *pass) feedConfig() evidence.Config {
	r, key, canary := p.reconciler, p.key, p.canary.DeepCopy()
	describe := p.describer(canary)
	var keep time.Duration
	for _, metric := range canary.Spec.Analysis.Metrics {
		if builtin.Is(metric.Name) {
			keep = max(keep, metric.Window())
		}
	}
	var turns chan struct{}
	if canary.Spec.MetricsServer == "" {
		turns = r.budgets.feeds
	}
	return evidence.Config{
		Source:     canary.Judge().Source,
		Prometheus: &evidence.Prometheus{Connect: func() (builtin.Querier, error) { return r.Checker.Prometheus(canary) }},
		Scrape:     &evidence.Scrape{Fetcher: fetcher, Keep: keep},
		Wake:       func(news release.Evidence) { r.heed(key, canary.Judge().Mode, news) },
		Turns:      turns,
		Plan: func(ctx context.Context, targets bool) (*evidence.Plan, error) {
			subject, err := describe(ctx)
			if err != nil {
				return nil, err
			}
			plan, err := evidence.NewPlan(subject, canary.Judge().Counters)
			if err == nil && targets {
				plan.Targets, plan.NoTargets = evidence.FindTargets(ctx, r.Cluster.Live, canary)
			}
			return plan, err
		},
	}
}

// readMetrics reads one round of metrics. On Scrape, the feed answers the built-in checks.
func (r *reconciler) readMetrics(ctx context.Context, of caller, since time.Time) []release.Reading {
	canary, feed := of.canary, of.feed
	request := check.Request{Canary: canary, Reader: r.Cluster.Live, Since: since, Describe: of.describe}
	if feed == nil || !usesBuiltIn(canary) {
		return r.Checker.Read(ctx, request)
	}
	if scrape := feed.Scraping(ctx); scrape != nil {
		request.BuiltIn = func(ctx context.Context, metric v1beta1.Metric, window builtin.Window) (release.Reading, error) {
			if metric.Port == nil {
				return scrape.Check(metric.Name, 0, window)
			}
			port, err := evidence.PortOf(ctx, r.Cluster.Live, canary, metric.Port)
			if err != nil {
				return release.Reading{}, fmt.Errorf("port: %w", err)
			}
			return scrape.Check(metric.Name, port.Number, window)
		}
	}
	return r.Checker.Read(ctx, request)
}

func usesBuiltIn(canary *v1beta1.Canary) bool {
	return slices.ContainsFunc(canary.Spec.Analysis.Metrics, func(m v1beta1.Metric) bool { return builtin.Is(m.Name) })
}
