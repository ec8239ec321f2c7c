package api

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/alert"
)

func alertSecrets(ctx context.Context, namespace, name string) (map[string][]byte, error) {
	var secret corev1.Secret
	err := cluster.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &secret)
	return secret.Data, err
}

func TestAlertsReachTheirProviders(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var got []string
	note := func(line string) {
		mu.Lock()
		defer mu.Unlock()
		got = append(got, strings.TrimSpace(line))
	}
	chat := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		note(r.URL.Path + " " + r.Header.Get("Authorization"))
	}))
	defer chat.Close()
	own, other := cluster.Namespace(t), cluster.Namespace(t)
	const provider = "---\n{apiVersion: flagger.app/v1beta1, kind: AlertProvider, metadata: {name: %s}, spec: {%s}}\n"
	cluster.CreateYAML(t, own, fmt.Sprintf(provider, "all", "type: gchat, address: '"+chat.URL+"/all'")+
		fmt.Sprintf(provider, "errors", "type: msteams, address: '"+chat.URL+"/errors'"))
	cluster.CreateYAML(t, other, fmt.Sprintf(provider, "shared", "type: slack, secretRef: {name: slack}")+
		"---\n{apiVersion: v1, kind: Secret, metadata: {name: slack}, stringData: {address: '"+chat.URL+"/shared', token: abc}}")

	canary := &v1beta1.Canary{}
	canary.Namespace, canary.Name = own, "shop"
	canary.Spec.Analysis.Alerts = []v1beta1.CanaryAlert{
		{ProviderRef: v1beta1.NamespacedRef{Name: "all"}},
		{ProviderRef: v1beta1.NamespacedRef{Name: "errors"}, Severity: v1beta1.SeverityError},
		{ProviderRef: v1beta1.NamespacedRef{Name: "shared", Namespace: other}, Severity: v1beta1.SeverityWarn},
		{ProviderRef: v1beta1.NamespacedRef{Name: "missing"}, Severity: v1beta1.SeverityError},
	}
	for _, c := range []struct {
		severity v1beta1.Severity
		confined bool
		want     []string
	}{
		{v1beta1.SeverityInfo, false, []string{"/all"}},
		{v1beta1.SeverityWarn, false, []string{"/all", "/shared Bearer abc"}},
		{v1beta1.SeverityError, false, []string{"/all", "/errors", "/shared Bearer abc", "AlertProvider " + own + "/missing"}},
		{v1beta1.SeverityWarn, true, []string{"/all", "AlertProvider " + other + "/shared"}},
	} {
		got = nil
		d := alert.NewDispatcher(alert.Config{
			Global:               alert.Global{SlackURL: chat.URL + "/global"},
			NoCrossNamespaceRefs: c.confined,
			Reader:               cluster.Client,
			Secrets:              alertSecrets,
			OnFailure:            func(_ *v1beta1.Canary, err error) { note(strings.Split(err.Error(), ":")[0]) },
		})
		d.Alert(canary, alert.Alert{Severity: c.severity, Message: "hello"})
		d.Shutdown(t.Context())
		slices.Sort(got)
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s, confined %t: %s", c.severity, c.confined, diff)
		}
	}
}
