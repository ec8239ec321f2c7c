package lab

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Write is a create or an update that awaits admission.
type Write struct {
	// Resource is as in "deployments" or "deployments/scale".
	Resource, Name string
	// Manager is the field manager, which for Serin's writes is "serin".
	Manager string
}

// Ruling is a webhook's answer. The zero value admits the write as it is.
type Ruling struct {
	// Refusal is the message with which to deny the write.
	Refusal string
	// Down breaks the connection instead of answering.
	Down bool
	// Patch is a JSON patch, for a mutating webhook.
	Patch string
}

// Webhook is an admission webhook for one namespace. It admits everything until it has a rule.
type Webhook struct {
	rule   atomic.Pointer[func(Write) Ruling]
	called atomic.Bool
}

const webhookConfiguration = `
apiVersion: admissionregistration.k8s.io/v1
kind: %sWebhookConfiguration
metadata: {name: %[2]s}
webhooks:
  - name: policy.lab.test
    clientConfig: {url: %[3]q, caBundle: %[4]s}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[2]s}}
    matchConditions: [{name: not-routine, expression: '!(request.resource.resource in ["events", "leases", "pods"])'}]
    rules:
      - apiGroups: ["*"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: ["*", deployments/scale, httproutes/status]
        scope: Namespaced
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 30
`

// ValidatingWebhook puts a webhook in front of a namespace's writes until the test ends.
func (c *Cluster) ValidatingWebhook(t testing.TB, namespace string) *Webhook {
	t.Helper()
	return c.webhook(t, "Validating", namespace)
}

// MutatingWebhook is ValidatingWebhook for rulings that have a Patch.
func (c *Cluster) MutatingWebhook(t testing.TB, namespace string) *Webhook {
	t.Helper()
	return c.webhook(t, "Mutating", namespace)
}

func (c *Cluster) webhook(t testing.TB, kind, namespace string) *Webhook {
	t.Helper()
	w := &Webhook{}
	w.AdmitAll()
	server := httptest.NewTLSServer(http.HandlerFunc(w.review))
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	created := c.CreateYAML(t, "", fmt.Sprintf(webhookConfiguration, kind, namespace, server.URL, base64.StdEncoding.EncodeToString(ca)))
	t.Cleanup(func() { Must(t, c.Client.Delete(context.Background(), created[0])) })
	Eventually(t, func() error {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "probe"}}
		if err := c.Client.Create(t.Context(), probe, client.DryRunAll); err != nil || w.called.Load() {
			return err
		}
		return errors.New("the API server does not call the webhook")
	})
	return w
}

// Rule replaces the function that rules on each write.
func (w *Webhook) Rule(rule func(Write) Ruling) { w.rule.Store(&rule) }

// AdmitAll removes the rule.
func (w *Webhook) AdmitAll() { w.Rule(func(Write) Ruling { return Ruling{} }) }

// OnSerin gives one ruling on Serin's writes to a resource, or to all for "", and admits the rest.
func (w *Webhook) OnSerin(resource string, ruling Ruling) {
	w.Rule(func(write Write) Ruling {
		if write.Manager == "serin" && (resource == "" || write.Resource == resource) {
			return ruling
		}
		return Ruling{}
	})
}

func (w *Webhook) review(out http.ResponseWriter, in *http.Request) {
	w.called.Store(true)
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(in.Body).Decode(&review); err != nil {
		http.Error(out, err.Error(), http.StatusBadRequest)
		return
	}
	ruling := (*w.rule.Load())(writeOf(review.Request))
	if ruling.Down {
		panic(http.ErrAbortHandler)
	}
	response := &admissionv1.AdmissionResponse{
		UID: review.Request.UID, Allowed: ruling.Refusal == "", Result: &metav1.Status{Message: ruling.Refusal},
	}
	if ruling.Patch != "" {
		response.Patch, response.PatchType = []byte(ruling.Patch), new(admissionv1.PatchTypeJSONPatch)
	}
	out.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(out).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response})
}

func writeOf(request *admissionv1.AdmissionRequest) Write {
	var options metav1.UpdateOptions
	_ = json.Unmarshal(request.Options.Raw, &options) // without options there is no manager
	write := Write{Resource: request.Resource.Resource, Name: request.Name, Manager: options.FieldManager}
	if request.SubResource != "" {
		write.Resource += "/" + request.SubResource
	}
	return write
}
