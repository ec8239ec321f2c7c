package canary

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/kube"
	"github.com/serin-dev/serin/internal/problem"
	"github.com/serin-dev/serin/internal/release"
	"github.com/serin-dev/serin/internal/router"
)

const reasonWriteRefused problem.Reason = "WriteRefused"

var (
	errStale      = errors.New("the Canary has changed since it was read")
	errForeignCRD = errors.New("the API server drops Serin's status fields: install its CRDs with `serin crds | kubectl apply --server-side --force-conflicts -f -`")
)

// batch is one planner's changes. Batches are independent: a quota that
// refuses a pod must not keep traffic from going back.
type batch struct {
	cluster *kube.Cluster
	changes []kube.Change
	err     error
}

func (p *pass) act(ctx context.Context, s *scene, decision release.Decision) error {
	finalize, err := p.needsFinalizer(ctx, s, decision)
	if err != nil {
		return err
	}
	if finalize && !hasFinalizer(p.canary) {
		return p.editFinalizer(ctx, controllerutil.AddFinalizer)
	}
	retiring := p.trackRouting(ctx, s, &decision)
	if decision.Changed {
		if err := p.store(ctx, decision.Status); err != nil {
			return err
		}
	}
	p.announce(ctx, decision.Events)
	p.Telemetry.Observe(p.canary)
	p.syncFeed(ctx, s)
	p.syncCalls(ctx, s.spec, decision.Calls)
	if p.paused = ""; s.Target.Paused && p.canary.Status.Release != nil && p.canary.Status.Phase != v1beta1.PhaseInitializing {
		p.paused = p.canary.Spec.TargetRef.Name
	}
	if !finalize && hasFinalizer(p.canary) {
		return p.editFinalizer(ctx, controllerutil.RemoveFinalizer)
	}
	return cmp.Or(p.write(ctx, append(p.plan(ctx, s, decision.Want), retiring...), decision.Changed), p.answerCommands(ctx), s.retry)
}

func (p *pass) store(ctx context.Context, status v1beta1.CanaryStatus) error {
	p.canary.Status = status
	if err := p.local.UpdateStatus(ctx, p.canary); err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	if p.canary.Status.ObservedGeneration == 0 {
		return errForeignCRD
	}
	return nil
}

func (p *pass) plan(ctx context.Context, s *scene, want release.Want) []batch {
	var routes router.Plan
	var routesErr error
	switch {
	case s.router == nil:
	case want.Apex == release.SideTarget && s.Apex == release.SideTarget:
		routes, routesErr = s.router.HandBack(ctx, p.routerInput(s))
	case want.Traffic != nil:
		routes, routesErr = s.router.Plan(ctx, p.routerInput(s), *want.Traffic)
	}
	batches := []batch{{p.mesh.Cluster, routes.Mesh, routesErr}, {p.local.Cluster, routes.Local, nil}}
	// The Services go ahead of a roll that may rename their ports.
	if s.services != nil && want.Services {
		changes, err := s.services.Plan(ctx, want.Apex)
		batches = append(batches, batch{p.local.Cluster, changes, err})
	}
	changes, err := s.workloads.Plan(ctx, want.WorkloadWant)
	return append(batches, batch{p.local.Cluster, changes, err})
}

// write commits the batches. Unless the status was just stored, it first makes
// sure that they come from the latest one, and not from a replica left behind.
func (p *pass) write(ctx context.Context, batches []batch, current bool) error {
	var refusal *problem.Problem
	var failure error
	for _, b := range batches {
		if len(b.changes) > 0 && !current {
			if err := p.confirmCurrent(ctx); err != nil {
				return err
			}
			current = true
		}
		for _, err := range []error{b.err, b.cluster.Commit(ctx, b.changes)} {
			refusal = cmp.Or(refusal, refusalOf(err))
			if problem.From(err) == nil && (failure == nil || isRace(failure)) {
				failure = cmp.Or(err, failure)
			}
		}
	}
	if !equality.Semantic.DeepEqual(refusal, p.refusal) {
		p.refusal = refusal
		p.reconciler.local.Wake(p.key)
	}
	return failure
}

// refusalOf returns the part of an error that only a user can mend.
func refusalOf(err error) *problem.Problem {
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) {
		return &problem.Problem{Reason: reasonWriteRefused, Message: shorten(err.Error())}
	}
	return problem.From(err)
}

func (p *pass) liveCanary(ctx context.Context) (*metav1.PartialObjectMetadata, error) {
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(kube.KindOf(&v1beta1.Canary{}))
	return live, p.local.Live.Get(ctx, p.key, live)
}

func (p *pass) confirmCurrent(ctx context.Context) error {
	live, err := p.liveCanary(ctx)
	if apierrors.IsNotFound(err) || err == nil && live.ResourceVersion != p.canary.ResourceVersion {
		return errStale
	}
	return err
}
