package canary

import (
	"context"
	"time"

	"golang.org/x/time/rate"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/api/serin/v1alpha1"
	"github.com/serin-dev/serin/internal/kube"
	"github.com/serin-dev/serin/internal/release"
)

// Work that only keeps a status fresh has a budget, so that hundreds of releases
// leave the API server's time to their steps. A few releases never spend it.
const (
	freshWrites, freshLooks rate.Limit = 5, 10
	freshBurst                         = 50
	// draftLife is the longest that a status goes unstored, and draftRetry when it is offered again.
	draftLife, draftRetry = time.Minute, 20 * time.Second
	// feedsAtOnce is how many releases read the controller's Prometheus at a time.
	// All fall due together, just after each scrape.
	feedsAtOnce = 4
	// Releases that take their first step together have all later checks due
	// together. So the first steps are spread, while waiting still harms nobody.
	startRate, startBurst = 9, 10
)

// budgets are shared by all Canaries.
type budgets struct {
	writes, looks, starts *rate.Limiter
	turns                 chan struct{}
}

func newBudgets() budgets {
	return budgets{
		writes: rate.NewLimiter(freshWrites, freshBurst), looks: rate.NewLimiter(freshLooks, freshBurst),
		starts: rate.NewLimiter(startRate, startBurst), turns: make(chan struct{}, feedsAtOnce),
	}
}

// startTurn is when a release may take its first step.
type startTurn struct {
	release int32
	at      time.Time
}

// turn books one turn for each release, as soon as it begins, so that it passes while the pods start.
func (p *pass) turn(now time.Time) time.Time {
	if current := p.canary.Status.Release; current != nil && current.Step == 0 && current.Number != p.booked.release {
		p.booked = startTurn{current.Number, now.Add(p.budgets.starts.ReserveN(now, 1).DelayFrom(now))}
	}
	return p.booked.at
}

const urgent = kube.Priority(release.Retreating)

func priorityOf(status v1beta1.CanaryStatus) kube.Priority {
	return kube.Priority(release.UrgencyOf(status))
}

// urgentIf is the least priority of news that may or may not start a rollback.
func urgentIf(alarming bool) kube.Priority {
	if alarming {
		return urgent
	}
	return 0
}

// resumeDraft puts the status that the last pass did not store in the Canary.
func (p *pass) resumeDraft() {
	if p.stored = p.canary.Status; p.draft.Continues(p.stored) {
		p.canary.Status = *p.draft.Status.DeepCopy()
	} else {
		p.draft, p.draftedAt = nil, time.Time{}
	}
}

// pace drafts a status in place of storing it, while the budget is spent.
func (p *pass) pace(decision *release.Decision, now time.Time) {
	if p.draft == nil {
		p.draftedAt = now
	}
	decision.Changed = decision.Changed || p.draft != nil
	if !decision.Changed || now.Sub(p.draftedAt) >= draftLife || !decision.MayDraft(p.stored) || p.budgets.writes.AllowN(now, 1) {
		return
	}
	p.draft = &release.Draft{Over: p.stored, Status: *decision.Status.DeepCopy()}
	p.canary.Status, decision.Changed = decision.Status, false
}

// nextLook brings a Decision's wake forward for a draft.
func (p *pass) nextLook(wake, now time.Time) time.Time {
	if retry := now.Add(draftRetry); p.draft != nil && (wake.IsZero() || retry.Before(wake)) {
		return retry
	}
	return wake
}

// heed wakes a Canary for new evidence. What can only be reported may wait for its next round.
func (r *reconciler) heed(key client.ObjectKey, mode v1beta1.JudgeMode, news release.Evidence) {
	if news.Alarms() || mode == v1beta1.JudgeEnforce || r.budgets.looks.Allow() {
		r.local.Urge(key, urgentIf(news.Alarms()))
	}
}

func (p *pass) rank(priority kube.Priority) {
	p.priority = priority
	p.local.Rank(priority)
	p.mesh.Rank(priority)
}

// releasesFirst puts a release in flight ahead of the idle fleet, when the
// controller starts or a Canary joins its shard.
var releasesFirst = handler.Funcs{
	CreateFunc: func(_ context.Context, e event.CreateEvent, queue kube.Queue) {
		if canary := e.Object.(*v1beta1.Canary); canary.Status.Release != nil {
			kube.Enqueue(queue, client.ObjectKeyFromObject(canary), priorityOf(canary.Status))
		}
	},
}

// commandsFirst puts a person's command ahead of routine work.
var commandsFirst = handler.Funcs{
	CreateFunc: func(_ context.Context, e event.CreateEvent, queue kube.Queue) {
		if command := e.Object.(*v1alpha1.CanaryCommand); !answered(*command) {
			kube.Enqueue(queue, client.ObjectKey{Namespace: command.Namespace, Name: command.Spec.Canary}, urgent)
		}
	},
}
