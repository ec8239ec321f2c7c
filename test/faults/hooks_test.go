//go:build faults

package faults

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	flagger "github.com/serin-dev/serin/api/flagger/v1beta1"
)

// hook adds a webhook, named after its type, to a Canary that has not been created yet.
func (d *day) hook(kind flagger.HookType, timeout string, handler http.HandlerFunc) {
	server := httptest.NewServer(handler)
	d.t.Cleanup(server.Close)
	analysis := &d.Canary.Spec.Analysis
	analysis.Webhooks = append(analysis.Webhooks, flagger.Webhook{Name: string(kind), Type: kind, URL: server.URL, Timeout: timeout})
}

// hang never answers. It reads the body, without which it would not see the caller leave.
func hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

func TestHookHangsUntilItsTimeout(t *testing.T) {
	t.Parallel()
	d := newDay(t)
	d.hook(flagger.HookRollout, "5s", hang)
	d.start().Push(v2)
	d.rollsBack("^ChecksFailed: .*rollout hook rollout: .*(no answer|deadline exceeded)", "v1")
	d.end()
}

func TestHookHangsForAnHour(t *testing.T) {
	t.Parallel()
	d := newDay(t)
	d.hook(flagger.HookRollout, "60m", hang)
	d.start().Push(v2)
	d.says("^Analysing: step 1 of 2.*the rollout hooks and the checks have not answered")
	d.Command(flagger.ActionAbort)
	d.rollsBack("^Aborted: ", "v1")
	d.end()
}

func TestHooksThatDecideNothingHang(t *testing.T) {
	t.Parallel()
	d := newDay(t)
	d.hook(flagger.HookEvent, "60m", hang)
	d.hook(flagger.HookPostRollout, "60m", hang)
	d.hook(flagger.HookRollback, "5s", hang)
	d.start().Push(v2)
	d.promotes("v2")
	d.end()
}
