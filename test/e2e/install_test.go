package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	flagger "github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/test/lab"
	"github.com/serin-dev/serin/test/lab/chart"
	"github.com/serin-dev/serin/test/lab/load"
)

// installToken returns the token of a new account that has one of the chart's roles.
func installToken(t *testing.T, ns, role string) string {
	t.Helper()
	cluster.CreateYAML(t, ns, fmt.Sprintf(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: %[1]s}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: serin-%[1]s}
subjects: [{kind: ServiceAccount, name: %[1]s}]
`, role))
	request := &authenticationv1.TokenRequest{}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: role}}
	lab.Must(t, cluster.Client.SubResource("token").Create(t.Context(), account, request))
	return request.Status.Token
}

func TestInstalledSerinIsSteeredFromHelmAndTheCommandLine(t *testing.T) {
	t.Parallel()
	ns := cluster.Namespace(t)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(cluster.Describe(ns), cluster.Describe(ns+"-serin"))
		}
	})
	lab.Must(t, chart.Install(t.Context(), cluster, ns, "--set", "crd.create=false,dashboard.enabled=true"))
	viewer, operator := installToken(t, ns, "viewer"), installToken(t, ns, "operator")
	serin := func(token, verb string, code int, mentions string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), lab.Serin(t), verb, "shop", "--kubeconfig", cluster.Kubeconfig, "--token", token, "-n", ns)
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code || !strings.Contains(string(out), mentions) {
			t.Fatalf("serin %s: got exit %d, want %d and %q:\n%s", verb, cmd.ProcessState.ExitCode(), code, mentions, out)
		}
	}
	upgrade := func(version, step string) error {
		_, err := chart.Helm(t.Context(), cluster.Cluster, "upgrade", "--install", "shop", "examples/charts/shop", "-n", ns, "--timeout=8m",
			"--set", "viewerRole.kind=Role,serinImage="+chart.Image+",args={-version="+version+"}", "--set-json", "analysis.steps=["+step+"]")
		return err
	}
	awaitStep := func() {
		t.Helper()
		lab.Eventually(t, func() error {
			status, err := cluster.ReadStatus(t.Context(), ns, "shop")
			if err == nil && (status.Release == nil || status.Release.Stage != flagger.StageAnalysing) {
				err = fmt.Errorf("the Canary is %s", status)
			}
			return err
		})
	}
	serves := func(version string) {
		t.Helper()
		lab.Eventually(t, func() error {
			run := lab.Load(t, load.Target{Address: "shop." + ns + ":80", Rate: 20})
			defer run.Stop()
			if report := lab.Sample(t, run, 10); report.Share(version) != 1 {
				return fmt.Errorf("not all answers are from %s: %s", version, report)
			}
			return nil
		})
	}

	const waits, passes = `{"weight": 50, "pause": true}`, `{"weight": 50, "duration": "1s"}`
	lab.Must(t, upgrade("v1", waits))
	upgraded := make(chan error, 1)
	go func() { upgraded <- upgrade("v2", waits) }()
	awaitStep()
	serin(viewer, "status", 0, "until resumed")
	for _, verb := range []string{"promote", "abort", "pause", "resume", "retry", "undo"} {
		serin(viewer, verb, 1, "forbidden")
	}
	serin(operator, "abort", 0, "rolling back")
	if err := <-upgraded; err == nil || !strings.Contains(err.Error(), "an Abort command ended it") {
		t.Fatalf("helm upgrade should have failed with the verdict: %v", err)
	}

	serin(operator, "retry", 0, "again")
	awaitStep()
	serin(operator, "promote", 0, "promoting")
	serin(viewer, "wait", 0, "is promoted")
	serves("v2")
	serin(operator, "undo", 0, "returning")
	serin(viewer, "wait", 1, "Undo")
	serves("v1")
	lab.Must(t, upgrade("v3", passes))
	serves("v3")

	response, err := http.Get("http://serin-dashboard." + ns + "-serin/healthz")
	lab.Must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Errorf("the dashboard answers %s", response.Status)
	}
}
