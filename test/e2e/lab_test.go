package e2e

import (
	"fmt"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/serin-dev/serin/test/lab"
	"github.com/serin-dev/serin/test/lab/load"
)

func labAwaitSeries(t *testing.T, format string, args ...any) {
	t.Helper()
	lab.Eventually(t, func() error {
		_, err := cluster.Prometheus.Value(t.Context(), fmt.Sprintf(format, args...))
		return err
	})
}

// The other tests' "0 failed" means something only if the client can see a dropped request.
func TestLabCountsDroppedRequests(t *testing.T) {
	t.Parallel()
	app := cluster.HTTPApp(t)
	app.Deploy()
	app.OwnRoute("HTTPRoute", app.Host)
	runs := map[string]*load.Run{
		"gateway":    lab.Load(t, load.Target{Address: app.Host}),
		"cluster IP": lab.Load(t, app.ClusterIP("shop")),
		"DNS name":   lab.Load(t, load.Target{Address: "shop." + app.Namespace}),
	}
	for way, run := range runs {
		if report := lab.Sample(t, run, 50); report.Share("v1") != 1 || len(report.Failures()) > 0 {
			t.Errorf("%s: %s; want only v1", way, report)
		}
	}
	labAwaitSeries(t, `count(count by (pod) (http_request_duration_seconds_count{namespace=%q})) == 2`, app.Namespace)

	cluster.Update(t, app.Deployment, func() { app.Deployment.Spec.Replicas = new(int32(0)) })
	for way, run := range runs {
		lab.Eventually(t, func() error {
			if report := run.Report(); len(report.Dropped()) == 0 {
				return fmt.Errorf("%s, with no pods: %s", way, report)
			}
			return nil
		})
	}
}

func TestLabPutsGRPCStatusWhereAsked(t *testing.T) {
	t.Parallel()
	// Traefik reads the status from the headers, and reports 2 if it is not there.
	for inTrailers, proxyCode := range map[bool]int{false: 13, true: 2} {
		t.Run(fmt.Sprint("trailers=", inTrailers), func(t *testing.T) {
			t.Parallel()
			app := cluster.GRPCApp(t)
			app.Deployment.Spec.Replicas = new(int32(1))
			app.Deployment.Spec.Template.Spec.Containers[0].Args = lab.Version{Name: "bad", GRPCFailures: 1, InTrailers: inTrailers}.Args()
			app.Deploy()
			app.OwnRoute("GRPCRoute", app.Host)
			run := lab.Load(t, app.Gateway())
			for _, answer := range lab.Sample(t, run, 50) {
				if answer.Version != "bad" || status.Code(answer.Err) != codes.Internal {
					t.Fatalf("got %+v, want Internal from version bad", answer)
				}
			}
			run.Stop()
			labAwaitSeries(t, `traefik_service_requests_total{service=~"%s-.*", code="%d"} >= 50`, app.Namespace, proxyCode)
			labAwaitSeries(t, `grpc_server_handled_total{namespace=%q, grpc_code="Internal"} >= 50`, app.Namespace)
		})
	}
}

// A wait for a new cluster IP dials before kube-proxy knows it. A later client may draw the same source port.
func TestLabForgetsAConnectionThatCameTooEarly(t *testing.T) {
	t.Parallel()
	app := cluster.HTTPApp(t)
	app.Deploy()
	lab.Must(t, lab.AwaitAnswer(t.Context(), app.ClusterIP("shop")))
	address := app.Service.Spec.ClusterIP + ":81"
	dial := func(patience time.Duration) (net.Conn, error) {
		dialer := net.Dialer{Timeout: patience, LocalAddr: &net.TCPAddr{Port: 20081}} // no port that the kernel hands out
		return dialer.DialContext(t.Context(), "tcp", address)
	}
	if _, err := dial(time.Second); err == nil {
		t.Fatal("a port that the Service lacks took a connection")
	}

	cluster.Update(t, app.Service, func() {
		app.Service.Spec.Ports = append(app.Service.Spec.Ports, corev1.ServicePort{Name: "late", Port: 81, TargetPort: intstr.FromString("http")})
	})
	lab.Must(t, lab.AwaitAnswer(t.Context(), load.Target{Address: address}))
	conn, err := dial(lab.Patience)
	lab.Must(t, err)
	lab.Must(t, conn.(*net.TCPConn).SetLinger(0)) // Frees the source port for the next run.
	lab.Must(t, conn.Close())
}
