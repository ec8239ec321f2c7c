package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	flagger "github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/test/lab"
)

// The API tier checks the monitor against the operator's real schema.
const monitorCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: servicemonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: ServiceMonitor, plural: servicemonitors}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

type monitorSpec struct {
	Selector struct {
		MatchLabels map[string]string `json:"matchLabels"`
	} `json:"selector"`
	Endpoints []struct {
		Port        string `json:"port"`
		Path        string `json:"path"`
		Interval    string `json:"interval"`
		Relabelings []struct {
			Action       string   `json:"action"`
			SourceLabels []string `json:"sourceLabels"`
			Regex        string   `json:"regex"`
			TargetLabel  string   `json:"targetLabel"`
		} `json:"relabelings"`
	} `json:"endpoints"`
}

// monitorConfig turns a ServiceMonitor into scrape jobs, as the Prometheus operator does.
func monitorConfig(t *testing.T, monitor *unstructured.Unstructured) string {
	t.Helper()
	type object = map[string]any
	var spec monitorSpec
	lab.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(monitor.Object["spec"].(object), &spec, true))
	var jobs []object
	for i, endpoint := range spec.Endpoints {
		rules := []object{
			{"action": "keep", "source_labels": []string{"__meta_kubernetes_endpoint_port_name"}, "regex": endpoint.Port},
			{"source_labels": []string{"__meta_kubernetes_pod_name"}, "target_label": "pod"},
			{"source_labels": []string{"__meta_kubernetes_service_name"}, "target_label": "service"},
		}
		for key, value := range spec.Selector.MatchLabels {
			label := "__meta_kubernetes_service_label_" + regexp.MustCompile(`\W`).ReplaceAllString(key, "_")
			rules = append(rules, object{"action": "keep", "source_labels": []string{label}, "regex": value})
		}
		for _, r := range endpoint.Relabelings {
			rule := object{"action": r.Action, "source_labels": r.SourceLabels, "target_label": r.TargetLabel}
			if r.Regex != "" {
				rule["regex"] = r.Regex
			}
			rules = append(rules, rule)
		}
		jobs = append(jobs, object{
			"job_name": fmt.Sprint("endpoint-", i), "metrics_path": endpoint.Path, "scrape_interval": endpoint.Interval, "relabel_configs": rules,
			"kubernetes_sd_configs": []object{{
				"role": "endpoints", "kubeconfig_file": cluster.Kubeconfig, "namespaces": object{"names": []string{monitor.GetNamespace()}},
			}},
		})
	}
	config, err := json.Marshal(object{"scrape_configs": jobs})
	lab.Must(t, err)
	return string(config)
}

func TestMonitorHasEachPodScrapedOnce(t *testing.T) {
	t.Parallel()
	app := cluster.HTTPApp(t)
	app.Deployment.Spec.Template.Annotations = nil
	app.Canary.Spec.Service.Ports = []flagger.ServicePort{portsGRPC}
	app.Canary.Spec.Service.Monitor = &flagger.Monitor{Port: new(intstr.FromString("http")), Interval: "1s"}
	app.Canary.Spec.Analysis = flagger.CanaryAnalysis{Interval: "10s", Steps: []flagger.Step{{Weight: new(int32(25)), Duration: "1h"}}}
	app.Start()

	_, err := cluster.CreateManifest(t.Context(), "", monitorCRD)
	lab.Must(t, client.IgnoreAlreadyExists(err))
	monitor := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "monitoring.coreos.com/v1", "kind": "ServiceMonitor"}}
	lab.Eventually(t, func() error {
		return cluster.Client.Get(t.Context(), client.ObjectKeyFromObject(app.Canary), monitor)
	})
	prometheus := lab.StartPrometheusWith(t, monitorConfig(t, monitor))
	app.Push(lab.Version{Name: "v2"})
	app.AwaitWeight(25)

	var pods corev1.PodList
	lab.Must(t, cluster.Client.List(t.Context(), &pods, client.InNamespace(app.Namespace)))
	want, byRole := map[string]int{}, map[string]int{}
	for _, pod := range pods.Items {
		if role := map[string]string{"shop": "canary", "shop-primary": "primary"}[pod.Labels["app"]]; pod.DeletionTimestamp == nil {
			want[fmt.Sprintf(`sum(up{pod=%q, role=%q})`, pod.Name, role)] = 1
			byRole[role]++
		}
	}
	if byRole["canary"] == 0 || byRole["primary"] == 0 {
		t.Fatalf("want pods on both sides, got %v", byRole)
	}
	want["count(up)"] = byRole["canary"] + byRole["primary"]
	lab.Eventually(t, func() error {
		for query, count := range want {
			if got, err := prometheus.Value(t.Context(), query); err != nil || int(got) != count {
				return fmt.Errorf("%s is %v (%w), want %d", query, got, err, count)
			}
		}
		return nil
	})
}
