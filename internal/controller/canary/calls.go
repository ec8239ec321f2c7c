package canary

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/contain"
	"github.com/serin-dev/serin/internal/hook"
	"github.com/serin-dev/serin/internal/kube"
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
		started, r, key, canary := &call{cancel: cancel}, p.reconciler, p.key, p.canary.DeepCopy()
		of := caller{canary, p.feed, p.describer(canary)}
		p.calls[want.ID] = started
		go func() {
			if r.Lease.Await(ctx) != nil {
				return
			}
			result := release.Result{At: time.Now()}
			if err := contain.Run(ctx, func() error { result = r.call(ctx, of, want); return nil }); err != nil {
				result.Message = err.Error()
			}
			started.result.Store(&result)
			r.local.Urge(key, urgentIf(spec.Alarms(want.ID.Hook, result)))
		}()
	}
}

// caller is what a call may use of its Canary, from another goroutine.
type caller struct {
	canary   *v1beta1.Canary
	feed     *feed
	describe describer
}

func (r *reconciler) call(ctx context.Context, of caller, want release.Call) release.Result {
	canary, began := of.canary, time.Now()
	payload := hook.PayloadOf(canary)
	payload.Phase = want.Phase
	hooks := *r.Hooks
	hooks.Secrets = patiently(hooks.Secrets)
	answer := hooks.Run(ctx, canary, want.ID.Hook, payload)
	result := release.Result{At: began, Passed: answer.Passed, Hook: answer.Hook.Name, Muted: answer.Hook.MuteAlert}
	if answer.Err != nil {
		result.Message = answer.Err.Error()
	}
	if want.ID.Hook != v1beta1.HookRollout {
		return result
	}
	if result.Passed {
		result.Readings = r.readMetrics(ctx, of, want.Since)
	}
	r.Telemetry.ObserveRound(canary.Namespace, canary.Name, time.Since(began))
	return result
}

// patiently waits out an API server that is away, which is no failure of the
// hook whose Secret is wanted.
func patiently(read hook.SecretReader) hook.SecretReader {
	return func(ctx context.Context, namespace, name string) (data map[string][]byte, err error) {
		err = kube.Outlast(ctx, time.Second, func(ctx context.Context) (err error) {
			data, err = read(ctx, namespace, name)
			return err
		})
		return data, err
	}
}
