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

// Minor changes of status share a budget, so that hundreds of releases leave
// the API server's time to their steps. A few releases never exhaust it.
const (
	minorRate  rate.Limit = 5
	minorBurst            = 50
	// minorDelay is the longest that one is put off, and minorRetry when it is offered again.
	minorDelay, minorRetry = time.Minute, 20 * time.Second
)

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

// pace puts off a minor change of status while the budget is spent.
func (p *pass) pace(decision *release.Decision, now time.Time) {
	if p.putOff.IsZero() {
		p.putOff = now
	}
	if !decision.Minor || now.Sub(p.putOff) >= minorDelay || p.minor.AllowN(now, 1) {
		p.putOff = time.Time{}
		return
	}
	decision.Changed = false
	if retry := now.Add(minorRetry); decision.Wake.IsZero() || retry.Before(decision.Wake) {
		decision.Wake = retry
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
