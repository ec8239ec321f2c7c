package lab

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
)

// Prometheus is a running Prometheus server.
type Prometheus struct {
	// URL is its address, without a path.
	URL     string
	process *process
}

// StartPrometheus runs a real Prometheus on loopback until the test ends. It scrapes handler
// four times a second and keeps the labels that handler gives. The first scrape comes about five
// seconds after the start, and StartPrometheus waits for it, so share one among subtests.
func StartPrometheus(t testing.TB, handler http.Handler) *Prometheus {
	t.Helper()
	return StartPrometheusEvery(t, 250*time.Millisecond, handler)
}

// StartPrometheusEvery is StartPrometheus with another time between scrapes.
func StartPrometheusEvery(t testing.TB, interval time.Duration, handler http.Handler) *Prometheus {
	t.Helper()
	target := httptest.NewServer(handler)
	t.Cleanup(target.Close)
	p := StartPrometheusWith(t, fmt.Sprintf(`
global: {scrape_interval: %s}
scrape_configs:
  - {job_name: test, honor_labels: true, static_configs: [{targets: [%q]}]}
`, model.Duration(interval), target.Listener.Addr()))
	Must(t, p.process.await(t.Context(), func() error {
		_, err := p.Value(t.Context(), "up == 1")
		return err
	}))
	return p
}

// StartPrometheusWith runs a real Prometheus with a test's own configuration, on loopback until the
// test ends.
func StartPrometheusWith(t testing.TB, config string) *Prometheus {
	t.Helper()
	ports, err := freePorts(1)
	Must(t, err)
	p, err := startPrometheus(t.Context(), t.TempDir(), fmt.Sprintf("127.0.0.1:%d", ports[0]), config)
	Must(t, err)
	t.Cleanup(p.Stop)
	Must(t, p.process.await(t.Context(), func() error {
		_, err := p.Value(t.Context(), "vector(1)")
		return err
	}))
	return p
}

func startPrometheus(ctx context.Context, dir, address, config string) (*Prometheus, error) {
	if err := os.WriteFile(filepath.Join(dir, "prometheus.yaml"), []byte(config), 0o600); err != nil {
		return nil, err
	}
	process, err := startPinned(ctx, dir, "prometheus", "--config.file=prometheus.yaml",
		"--storage.tsdb.path=prometheus", "--web.listen-address="+address)
	return &Prometheus{URL: "http://" + address, process: process}, err
}

// Stop kills the server, for tests of an outage.
func (p *Prometheus) Stop() { p.process.kill() }

// Value returns the result of a query, or an error unless that is exactly one sample.
func (p *Prometheus) Value(ctx context.Context, query string) (float64, error) {
	client, err := api.NewClient(api.Config{Address: p.URL, RoundTripper: &http.Transport{DisableKeepAlives: true}})
	if err != nil {
		return 0, err
	}
	result, _, err := promv1.NewAPI(client).Query(ctx, query, time.Now())
	if err != nil {
		return 0, err
	}
	samples, ok := result.(model.Vector)
	if !ok || len(samples) != 1 {
		return 0, fmt.Errorf("%s gave [%v], want one sample", query, result)
	}
	return float64(samples[0].Value), nil
}
