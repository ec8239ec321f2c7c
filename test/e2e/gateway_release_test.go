package e2e

import (
	"fmt"
	"math"
	"net/http"
	"net/http/cookiejar"
	"testing"

	"sigs.k8s.io/yaml"

	flagger "github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/test/lab"
	"github.com/serin-dev/serin/test/lab/load"
)

// Each release holds its first step until the test has looked, and is then promoted.
func TestGatewayCarriesReleases(t *testing.T) {
	t.Parallel()
	app := cluster.HTTPApp(t)
	ns := app.Namespace
	_, gw := gatewayStart(t, ns, "ClusterIPService", 80)
	app.Deployment.Spec.Replicas = new(int32(1))
	lab.Must(t, yaml.Unmarshal([]byte(fmt.Sprintf("{gatewayRefs: [{namespace: %s, name: edge}]}", ns)), &app.Canary.Spec.Service))
	app.Deploy()
	app.Adopt()
	target := load.Target{Address: app.Host, Via: gw.Status.Addresses[0].Value + ":80", Rate: 50}
	everyone := lab.Load(t, target)

	release := func(version, strategy string, look func() error) {
		t.Helper()
		cluster.Update(t, app.Canary, func() {
			app.Canary.Spec.Analysis = flagger.CanaryAnalysis{}
			lab.Must(t, yaml.Unmarshal([]byte("analysis: {interval: 60m, threshold: 1, "+strategy+"}"), &app.Canary.Spec))
		})
		app.Push(lab.Version{Name: version})
		lab.Eventually(t, look)
		app.Command(flagger.ActionPromote)
		app.AwaitEnd(flagger.PhaseSucceeded)
	}
	share := func(run *load.Run, version string, want, slack float64) error {
		if report := lab.Sample(t, run, 60); math.Abs(report.Share(version)-want) > slack {
			return fmt.Errorf("%s; want a share of %v for %s", report, want, version)
		}
		return nil
	}

	release("weighted", "stepWeights: [25]", func() error { return share(everyone, "weighted", 0.25, 0.05) })

	target.Headers = map[string]string{"x-tester": "yes"}
	testers := lab.Load(t, target)
	release("ab", "iterations: 1, match: [{headers: {x-tester: {exact: 'yes'}}}]", func() error {
		if err := share(testers, "ab", 1, 0); err != nil {
			return err
		}
		return share(everyone, "weighted", 1, 0)
	})
	testers.Stop()

	release("mirrored", "iterations: 1, mirror: true", func() error {
		copies := fmt.Sprintf(`sum(rate(traefik_service_requests_total{service=~"%s_shop-canary_.+@rest", code="200"}[6s])) > 25`, ns)
		if status := app.Status(); status.Phase != flagger.PhaseProgressing {
			return fmt.Errorf("the release is %s", status)
		}
		if _, err := cluster.Prometheus.Value(t.Context(), copies); err != nil {
			return err
		}
		return share(everyone, "ab", 1, 0)
	})

	release("sticky", "stepWeights: [50], sessionAffinity: {cookieName: side}", func() error { return gatewayCheckSticky(t, target, "sticky") })

	report := everyone.Stop()
	if t.Log(report); len(report.Failures()) > 0 {
		t.Error("requests failed")
	}
}

// gatewayCheckSticky is a browser that must stay with version once it has met it.
func gatewayCheckSticky(t *testing.T, target load.Target, version string) error {
	jar, err := cookiejar.New(nil)
	lab.Must(t, err)
	browser, stayed := &http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}, 0
	for range 40 {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+target.Via, nil)
		lab.Must(t, err)
		request.Host = target.Address
		response, err := browser.Do(request)
		lab.Must(t, err)
		response.Body.Close()
		if got := response.Header.Get(load.VersionHeader); got == version {
			stayed++
		} else if stayed > 0 {
			t.Fatalf("after %d answers from %s, %s answered", stayed, version, got)
		}
	}
	if stayed < 20 {
		return fmt.Errorf("%s gave %d answers of 40", version, stayed)
	}
	return nil
}
