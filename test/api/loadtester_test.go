package api

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/cli"
	"github.com/serin-dev/serin/internal/hook"
	"github.com/serin-dev/serin/test/lab"
)

// loadtesterStart runs `serin loadtester`, and returns a function that calls it as a Canary's hook would.
func loadtesterStart(t *testing.T, ns string) (call func(path, canary string) string, stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	logs, logWriter := io.Pipe()
	cmd := cli.NewRoot()
	cmd.SetErr(logWriter)
	cmd.SetArgs([]string{"loadtester", "-port=0", "--host=127.0.0.1", "--kubeconfig", cluster.Kubeconfig, "--namespace", ns})
	var running sync.WaitGroup
	running.Go(func() { logWriter.CloseWithError(cmd.ExecuteContext(ctx)) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	var listening struct{ Address string }
	lab.Must(t, json.NewDecoder(logs).Decode(&listening))
	running.Go(func() { _, _ = io.Copy(io.Discard, logs) })
	return func(path, canary string) string {
		webhook := v1beta1.Webhook{URL: "http://" + listening.Address + path, Timeout: "2m"}
		return fmt.Sprint(new(hook.Caller).Call(t.Context(), ns, webhook, hook.Payload{Name: canary, Namespace: "shop"}))
	}, stop
}

func TestLoadtesterGatesSurviveARestart(t *testing.T) {
	t.Parallel()
	ns := cluster.Namespace(t)
	const ok, closed = "<nil>", "HTTP 403: Forbidden"
	call, stop := loadtesterStart(t, ns)
	expect := func(path, canary, want string) {
		t.Helper()
		if got := call(path, canary); !strings.HasPrefix(got, want) {
			t.Errorf("%s for %q: got %s, want %s", path, canary, got, want)
		}
	}
	expect("/gate/check", "a", closed)
	expect("/gate/close", "a", ok)
	expect("/gate/open", "a/b", "HTTP 400")
	var callers sync.WaitGroup
	for _, canary := range strings.Fields("a b c d e") {
		callers.Go(func() { expect("/gate/open", canary, ok) })
	}
	callers.Wait()
	expect("/gate/close", "e", ok)
	expect("/rollback/open", "e", ok)

	stop()
	call, _ = loadtesterStart(t, ns)
	for _, canary := range strings.Fields("a b c d") {
		expect("/gate/check", canary, ok)
		expect("/rollback/check", canary, closed)
	}
	expect("/gate/check", "e", closed)
	expect("/rollback/check", "e", ok)
}

func TestLoadtesterLeavesAForeignConfigMapAlone(t *testing.T) {
	t.Parallel()
	ns := cluster.Namespace(t)
	foreign := &corev1.ConfigMap{Data: map[string]string{"gate.a.shop": "open"}}
	foreign.Namespace, foreign.Name = ns, "serin-loadtester-gates"
	cluster.Create(t, foreign)
	call, _ := loadtesterStart(t, ns)
	for _, path := range []string{"/gate/check", "/gate/close", "/rollback/open"} {
		if got := call(path, "a"); !strings.Contains(got, "is not the load tester's") {
			t.Errorf("%s: got %s", path, got)
		}
	}
	var after corev1.ConfigMap
	if cluster.Get(t, ns, foreign.Name, &after); after.ResourceVersion != foreign.ResourceVersion {
		t.Errorf("it was changed to %v", after.Data)
	}
}
