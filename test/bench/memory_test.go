//go:build bench

package bench

import (
	"bytes"
	"crypto/rand"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/test/lab"
)

var (
	unrelated = flag.Int("unrelated", 20000, "how many unrelated Secrets, ConfigMaps and pods there are of each kind")
	rounds    = flag.Int("rounds", 20, "how many times a hundred services are released")
)

const smallFleet = 100

// configured has a Secret and a ConfigMap, so that both kinds are watched. SECRET is the value.
var configured = strings.Replace(deployment, `image: "shop:1"`,
	`image: "shop:1", envFrom: [{secretRef: {name: %[1]s}}, {configMapRef: {name: %[1]s}}]`, 1) + `---
{apiVersion: v1, kind: Secret, metadata: {name: %[1]s}, stringData: {key: SECRET}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s}, data: {key: value}}
` + canary

// bystanders have a kilobyte of data each, and a few labels.
const bystanders = `
{apiVersion: v1, kind: Secret, metadata: {name: other-%[1]s, labels: {app: other, team: other}}, stringData: {key: SECRET}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: other-%[1]s, labels: {app: other, team: other}}, data: {key: SECRET}}
---
{apiVersion: v1, kind: Pod, metadata: {name: other-%[1]s, labels: {app: other, team: other}}, spec: {containers: [{name: app, image: other, args: [SECRET]}]}}
`

// BenchmarkUnrelated starts the controller on the same fleet twice, the second time among many other objects.
func BenchmarkUnrelated(b *testing.B) {
	onControlPlane(b, func(r *rig) {
		used, unused := rand.Text(), rand.Text()
		r.create(smallFleet, strings.ReplaceAll(configured, "SECRET", used)+"{interval: 1m, threshold: 5, stepWeight: 10}")
		fleet, controller := r.newBoard(canaries.resource, canaries.state), r.startSerin()
		fleet.await(smallFleet, initialised)
		resident := func() float64 {
			lab.Must(r, controller.Restart())
			r.awaitRest(controller, smallFleet)
			time.Sleep(settling)
			return r.mebibytes(controller.PID(), "VmRSS")
		}
		r.ReportMetric(resident(), "MiB-alone")
		controller.Kill()
		r.create(*unrelated, strings.ReplaceAll(bystanders, "SECRET", strings.Repeat(unused, 40)))
		r.ReportMetric(resident(), "MiB-among-others")
		r.ReportMetric(r.mebibytes(controller.PID(), "VmHWM"), "peak-MiB-among-others")
		if inUse, others := r.holds(controller.PID(), used), r.holds(controller.PID(), unused); !inUse || others {
			r.Errorf("the controller's memory has a Secret that it uses: %t, and one that it does not: %t", inUse, others)
		}
	})
}

// holds reports whether a text is anywhere in the writable memory of a child process.
func (r *rig) holds(pid int, text string) bool {
	regions, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	lab.Must(r, err)
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	lab.Must(r, err)
	defer memory.Close()
	for line := range strings.Lines(string(regions)) {
		var from, to int64
		if _, err := fmt.Sscanf(line, "%x-%x rw", &from, &to); err != nil {
			continue
		}
		region := make([]byte, to-from)
		_, err := memory.ReadAt(region, from)
		lab.Must(r, err)
		if bytes.Contains(region, []byte(text)) {
			return true
		}
	}
	return false
}

// BenchmarkChurn releases the same services again and again, with a check, a hook and the judge.
func BenchmarkChurn(b *testing.B) {
	onControlPlane(b, func(r *rig) {
		prometheus := lab.StartPrometheusEvery(r, time.Second, r.healthyProxy(smallFleet))
		hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		r.Cleanup(hook.Close)
		quick := strings.Replace(configured, "gatewayRefs", "drainSeconds: 0, gatewayRefs", 1) + fmt.Sprintf(
			`{interval: 10s, threshold: 5, steps: [{weight: 50, duration: 1s}], webhooks: [{name: load, url: %q}], `+
				`metrics: [{name: one, query: vector(1), thresholdRange: {min: 1}}]}`, hook.URL)
		r.create(smallFleet, quick)
		fleet := r.newBoard(canaries.resource, promotions)
		controller := r.startSerin("-metrics-server=" + prometheus.URL)
		fleet.await(smallFleet, "0")
		for round := 1; round <= *rounds; round++ {
			r.pushAll(smallFleet, round+1)
			if fleet.await(smallFleet, fmt.Sprint(round)); round%5 != 0 {
				continue
			}
			m, after := r.scrape(http.DefaultClient, controller.URL), fmt.Sprint("-after-", round*smallFleet)
			r.ReportMetric(r.mebibytes(controller.PID(), "VmRSS"), "MiB"+after)
			r.ReportMetric(m.sum("go_gc_heap_live_bytes", "")/(1<<20), "live-MiB"+after)
			r.ReportMetric(m.sum("go_goroutines", ""), "goroutines"+after)
		}
	})
}

// promotions is the number of a resting Canary's last release, unless that failed.
func promotions(obj *unstructured.Unstructured) string {
	history, _, _ := unstructured.NestedSlice(obj.Object, "status", "history")
	if phase := v1beta1.Phase(canaries.state(obj)); phase != v1beta1.PhaseSucceeded && phase != v1beta1.PhaseInitialized {
		return string(phase)
	}
	number, _, _ := unstructured.NestedInt64(history[0].(map[string]any), "number")
	return fmt.Sprint(number)
}
