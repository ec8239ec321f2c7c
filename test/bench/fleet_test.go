//go:build bench

// Package bench measures the controller on a real API server, with workloads reported ready.
package bench

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/test/lab"
)

var (
	canaries = flag.Int("canaries", 1000, "the size of the fleet")
	cluster  *lab.Cluster
)

func TestMain(m *testing.M) {
	os.Exit(lab.RunControlPlane(func(c *lab.Cluster) int {
		cluster = c
		return m.Run()
	}))
}

const service = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: app, image: "shop:1", ports: [{containerPort: 8080}]}]}
---
apiVersion: flagger.app/v1beta1
kind: Canary
metadata: {name: %[1]s}
spec:
  provider: gatewayapi:v1
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}
  service: {port: 8080, gatewayRefs: [{name: public}]}
  analysis: {interval: 1m, threshold: 5, stepWeight: 10}
`

func BenchmarkFleet(b *testing.B) {
	ns := cluster.Namespace(b)
	cluster.ReadyWorkloads(b, ns)
	for i := range *canaries {
		cluster.CreateYAML(b, ns, fmt.Sprintf(service, fmt.Sprint("shop", i)))
	}
	began := time.Now()
	controller := cluster.StartController(b, "-log-level=error", "-metrics-server=http://127.0.0.1:1")
	initialised := map[string]bool{}
	follow(b, ns, func(c *v1beta1.Canary) bool {
		if c.Status.Phase == v1beta1.PhaseInitialized {
			initialised[c.Name] = true
		}
		return len(initialised) == *canaries
	})
	b.ReportMetric(time.Since(began).Seconds(), "s-to-initialise")

	// These sleeps are the measurement: a time to settle, and a window to count in.
	time.Sleep(20 * time.Second)
	before := metric(b, controller, "rest_client_requests_total")
	time.Sleep(time.Minute)
	b.ReportMetric(metric(b, controller, "rest_client_requests_total")-before, "idle-requests/min")
	b.ReportMetric(metric(b, controller, "process_resident_memory_bytes")/(1<<20), "MiB")

	var delays []float64
	for i := range min(20, *canaries) {
		delays = append(delays, noticeDelay(b, ns, fmt.Sprint("shop", i)).Seconds())
	}
	slices.Sort(delays)
	b.ReportMetric(delays[len(delays)/2], "s-to-notice")
}

func noticeDelay(b *testing.B, ns, name string) time.Duration {
	var pushed time.Time
	follow(b, ns, func(c *v1beta1.Canary) bool {
		if pushed.IsZero() {
			target := &appsv1.Deployment{}
			cluster.Get(b, ns, name, target)
			target.Spec.Template.Spec.Containers[0].Image = "shop:2"
			pushed = time.Now()
			lab.Must(b, cluster.Client.Update(b.Context(), target))
		}
		return c.Status.Phase == v1beta1.PhaseProgressing
	}, client.MatchingFields{metav1.ObjectNameField: name})
	return time.Since(pushed)
}

// follow watches Canaries until done says so.
func follow(b *testing.B, ns string, done func(*v1beta1.Canary) bool, options ...client.ListOption) {
	watcher, err := client.NewWithWatch(cluster.Config, client.Options{Scheme: lab.Scheme})
	lab.Must(b, err)
	// The lab's etcd is too old for a watch that starts at the very latest version.
	cached := &client.ListOptions{Namespace: ns, Raw: &metav1.ListOptions{ResourceVersion: "0"}}
	changes, err := watcher.Watch(b.Context(), &v1beta1.CanaryList{}, append(options, cached)...)
	lab.Must(b, err)
	defer changes.Stop()
	for change := range changes.ResultChan() {
		if change.Type == watch.Error {
			b.Fatal(change.Object)
		}
		if done(change.Object.(*v1beta1.Canary)) {
			return
		}
	}
	b.Fatal("the server ended the watch")
}

// metric sums the series of one of the controller's own metrics.
func metric(b *testing.B, controller *lab.Controller, name string) (sum float64) {
	response, err := http.Get(controller.URL + "/metrics")
	lab.Must(b, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	lab.Must(b, err)
	series := regexp.MustCompile(`(?m)^`+name+`\b.* (\S+)$`).FindAllSubmatch(text, -1)
	if len(series) == 0 {
		b.Fatalf("the controller exports no %s", name)
	}
	for _, match := range series {
		value, err := strconv.ParseFloat(string(match[1]), 64)
		lab.Must(b, err)
		sum += value
	}
	return sum
}
