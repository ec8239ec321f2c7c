package canary

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/hook"
	"github.com/serin-dev/serin/internal/release"
)

// calls holds a Canary's calls, each in its own goroutine, so that a slow hook
// or metric source delays no other Canary.
type calls map[release.CallID]*call

type call struct {
	cancel context.CancelFunc
	result atomic.Pointer[release.Result]
}

func (c calls) results() map[release.CallID]release.Result {
	results := map[release.CallID]release.Result{}
	for id, call := range c {
		if result := call.result.Load(); result != nil {
			results[id] = *result
		}
	}
	return results
}

func (c calls) cancelAll() { c.keepOnly(nil) }

func (c calls) keepOnly(wanted []release.Call) {
	for id, call := range c {
		if !slices.ContainsFunc(wanted, func(w release.Call) bool { return w.ID == id }) {
			call.cancel()
			delete(c, id)
		}
	}
}

// syncCalls starts the calls that are new, and drops those no longer wanted.
func (p *pass) syncCalls(ctx context.Context, spec release.Spec, wanted []release.Call) {
	p.calls.keepOnly(wanted)
	for _, want := range wanted {
		if p.calls[want.ID] != nil {
			continue
		}
		if p.calls == nil {
			p.calls = calls{}
		}
		ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		started, r, key, canary, feed := &call{cancel: cancel}, p.reconciler, p.key, p.canary.DeepCopy(), p.feed
		p.calls[want.ID] = started
		go func() {
			if r.Lease.Await(ctx) != nil {
				return
			}
			result := r.call(ctx, canary, feed, want)
			started.result.Store(&result)
			r.local.Urge(key, urgentIf(spec.Alarms(want.ID.Hook, result)))
		}()
	}
}

func (r *reconciler) call(ctx context.Context, canary *v1beta1.Canary, feed *feed, want release.Call) (result release.Result) {
	began := time.Now()
	defer func() {
		if cause := recover(); cause != nil {
			log.FromContext(ctx).Error(fmt.Errorf("%v", cause), "A call panicked", "stack", string(debug.Stack()))
			result = release.Result{At: began, Message: "an internal error; see the controller's log"}
		}
	}()
	payload := hook.PayloadOf(canary)
	payload.Phase = want.Phase
	hooks := *r.Hooks
	hooks.Secrets = patiently(hooks.Secrets)
	answer := hooks.Run(ctx, canary, want.ID.Hook, payload)
	result = release.Result{At: began, Passed: answer.Passed, Hook: answer.Hook.Name, Muted: answer.Hook.MuteAlert}
	if answer.Err != nil {
		result.Message = answer.Err.Error()
	}
	if want.ID.Hook != v1beta1.HookRollout {
		return result
	}
	if result.Passed {
		result.Readings = r.readMetrics(ctx, canary, feed, want.Since)
	}
	r.Telemetry.ObserveRound(canary.Namespace, canary.Name, time.Since(began))
	return result
}

// patiently waits out an API server that is away, which is no failure of the
// hook whose Secret is wanted.
func patiently(read hook.SecretReader) hook.SecretReader {
	return func(ctx context.Context, namespace, name string) (data map[string][]byte, err error) {
		_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
			data, err = read(ctx, namespace, name)
			return !isOutage(err), nil
		})
		return data, err
	}
}

func isOutage(err error) bool {
	if status, answered := errors.AsType[*apierrors.StatusError](err); answered {
		return status.ErrStatus.Code >= http.StatusInternalServerError || status.ErrStatus.Code == http.StatusTooManyRequests
	}
	_, unreached := errors.AsType[net.Error](err)
	return unreached
}
