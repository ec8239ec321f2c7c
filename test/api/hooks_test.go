package api

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	eventsv1 "k8s.io/api/events/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/hook"
	"github.com/serin-dev/serin/test/lab"
)

// hookServer records calls as "path phase". /hang never answers, /refuse and
// /rollback answer 403, and so does /confirm-rollout the first time.
type hookServer struct {
	*httptest.Server
	mu     sync.Mutex
	calls  []string
	bodies map[string]string
}

func newHookServer(t *testing.T) *hookServer {
	s := &hookServer{bodies: map[string]string{}}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		var payload hook.Payload
		_ = json.Unmarshal(body, &payload)
		path := request.URL.Path[1:]
		s.mu.Lock()
		first := s.bodies[path] == ""
		s.calls, s.bodies[path] = append(s.calls, path+" "+string(payload.Phase)), s.bodies[path]+string(body)
		s.mu.Unlock()
		switch {
		case path == "hang":
			<-t.Context().Done()
		case path == "refuse", path == "rollback", path == "confirm-rollout" && first:
			http.Error(w, "not now", http.StatusForbidden)
		default:
			w.WriteHeader(http.StatusNoContent)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *hookServer) awaitBody(t *testing.T, path, text string) {
	t.Helper()
	lab.Eventually(t, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !strings.Contains(s.bodies[path], text) {
			return fmt.Errorf("/%s has not got %q: %s", path, text, s.bodies[path])
		}
		return nil
	})
}

func (s *hookServer) analysis(hooks map[v1beta1.HookType]string) string {
	var list []string
	for kind, path := range hooks {
		list = append(list, fmt.Sprintf(`{name: test, type: %s, url: "%s/%s", timeout: 50m}`, kind, s.URL, path))
	}
	return `{steps: [{weight: 20, duration: 1s}], interval: 10s, judge: {mode: "Off"}, webhooks: [` + strings.Join(list, ", ") + `]}`
}

func TestHooksAreCalledInOrder(t *testing.T) {
	r := newShopRig(t)
	server := newHookServer(t)
	hooks := map[v1beta1.HookType]string{}
	for _, kind := range strings.Fields("confirm-rollout pre-rollout rollout confirm-traffic-increase confirm-promotion post-rollout rollback event") {
		hooks[v1beta1.HookType(kind)] = kind
	}
	r.adopt("shop", server.analysis(hooks))
	r.push("shop", "shop:v2")
	server.awaitBody(t, "post-rollout", `"name":"shop"`)
	server.awaitBody(t, "rollback", `"phase":"Progressing"`)
	server.awaitBody(t, "event", "the canary gets 20% of the traffic")

	server.mu.Lock()
	defer server.mu.Unlock()
	calls := slices.DeleteFunc(slices.Clone(server.calls), func(call string) bool {
		return strings.HasPrefix(call, "event ") || strings.HasPrefix(call, "rollback ")
	})
	want := []string{
		"confirm-rollout Initialized", "confirm-rollout Waiting", "pre-rollout Progressing", "confirm-traffic-increase Progressing",
		"rollout Progressing", "confirm-promotion Progressing", "post-rollout Succeeded",
	}
	if diff := cmp.Diff(want, calls); diff != "" {
		t.Errorf("calls (-want +got):\n%s", diff)
	}
}

func TestHungHooksDelayNoOtherCanary(t *testing.T) {
	r := newShopRig(t)
	server := newHookServer(t)
	// One more than the controller has workers.
	const hung = 17
	for i := range hung {
		name := fmt.Sprint("hung", i)
		r.deploy(name)
		r.createCanary(name, name, "web", server.analysis(map[v1beta1.HookType]string{v1beta1.HookConfirmRollout: "hang"}))
	}
	r.adopt("shop", server.analysis(map[v1beta1.HookType]string{v1beta1.HookRollout: "refuse"}))
	cluster.CreateYAML(t, r.ns, fmt.Sprintf(
		`{apiVersion: flagger.app/v1beta1, kind: AlertProvider, metadata: {name: chat}, spec: {type: slack, address: "%s/chat"}}`, server.URL))
	r.patchCanary("shop", "{analysis: {alerts: [{name: chat, severity: error, providerRef: {name: chat}}]}}")
	for i := range hung {
		name := fmt.Sprint("hung", i)
		r.awaitPhase(name, v1beta1.PhaseInitialized)
		r.push(name, "shop:v2")
		server.awaitBody(t, "hang", `"name":"`+name+`"`)
	}

	r.push("shop", "shop:v2")
	r.awaitPhase("shop", v1beta1.PhaseFailed)
	server.awaitBody(t, "chat", "not now")
	server.awaitBody(t, "chat", "shop:v2")
	lab.Eventually(t, func() error {
		var events eventsv1.EventList
		lab.Must(t, cluster.Client.List(t.Context(), &events, client.InNamespace(r.ns), client.MatchingFields{"regarding.name": "shop"}))
		for _, reason := range []string{"Initialized", "NewRevision", "StepStarted", "HookFailed", "RollingBack", "RolledBack"} {
			if !slices.ContainsFunc(events.Items, func(event eventsv1.Event) bool { return event.Reason == reason }) {
				return fmt.Errorf("there is no %s event", reason)
			}
		}
		return nil
	})
}

func TestABrokenQueryShowsAtAdoption(t *testing.T) {
	server := newHookServer(t)
	r := newShopRig(t, "-event-webhook="+server.URL+"/event")
	r.adopt("shop", `{steps: [{weight: 20}], metrics: [{name: errors, templateRef: {name: typo}, thresholdRange: {max: 1}}]}`)
	server.awaitBody(t, "event", "errors cannot be read")
}
