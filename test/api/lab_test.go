package api

import (
	"fmt"
	"net/http"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/serin-dev/serin/test/lab"
)

func TestLabStandInReportsWorkloads(t *testing.T) {
	t.Parallel()
	ns := cluster.Namespace(t)
	standIn := cluster.ReadyWorkloads(t, ns)
	standIn.SetReady("web", false)
	cluster.CreateYAML(t, ns, `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:1"}]}
`)
	await := func(updated, ready int32) {
		t.Helper()
		lab.Eventually(t, func() error {
			var d appsv1.Deployment
			cluster.Get(t, ns, "web", &d)
			if s := d.Status; s.ObservedGeneration != d.Generation || s.UpdatedReplicas != updated || s.ReadyReplicas != ready {
				return fmt.Errorf("status is %+v, want %d updated and %d ready", s, updated, ready)
			}
			return nil
		})
	}
	await(3, 0)
	standIn.SetReady("web", true)
	await(3, 3)

	const patch = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: %s}"
	cluster.PatchYAML(t, ns, fmt.Sprintf(patch, `{paused: true, template: {metadata: {annotations: {v: "2"}}}}`))
	await(0, 3)
	cluster.PatchYAML(t, ns, fmt.Sprintf(patch, "{paused: false, replicas: 2}"))
	await(2, 2)
}

func TestLabPrometheusScrapesAHandler(t *testing.T) {
	t.Parallel()
	prometheus := lab.StartPrometheus(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, `queue_length{job="shop"} 7`)
	}))
	lab.Eventually(t, func() error {
		_, err := prometheus.Value(t.Context(), `queue_length{job="shop"} == 7`)
		return err
	})
}
