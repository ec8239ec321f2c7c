package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	flagger "github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/test/lab"
	"github.com/serin-dev/serin/test/lab/load"
)

var portsGRPC = flagger.ServicePort{Name: "grpc", Port: 90, TargetPort: new(intstr.FromString("grpc"))}

// portsBePatient allows for a starved Traefik, which applies a change long after it has accepted it.
func portsBePatient(app *lab.App) {
	app.Canary.Spec.Analysis.OnNoData, app.Canary.Spec.Service.DrainSeconds = flagger.NoDataWait, new(int32(20))
}

func TestPortsBrokenGRPCPortAloneRollsBack(t *testing.T) {
	t.Parallel()
	app := cluster.HTTPApp(t)
	grpcHost := "grpc-" + app.Host
	cluster.CreateYAML(t, app.Namespace, fmt.Sprintf(`
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: own}
spec:
  gatewayClassName: traefik
  listeners:
    - {name: web, protocol: HTTP, port: 80, hostname: %s}
    - {name: grpc, protocol: HTTP, port: 80, hostname: %s}
`, app.Host, grpcHost))
	app.Deployment.Spec.Replicas = new(int32(1))
	service := &app.Canary.Spec.Service
	service.Ports, service.Hosts = []flagger.ServicePort{portsGRPC}, []string{app.Host, grpcHost}
	service.GatewayRefs = []flagger.ParentRef{{Name: "own", SectionName: "web"}, {Name: "own", SectionName: "grpc"}}
	portsBePatient(app)
	app.Start()
	web, rpc := lab.Load(t, app.Gateway()), lab.Load(t, load.Target{Address: grpcHost, Via: lab.NodeIP + ":80", GRPC: true})

	app.Push(lab.Version{Name: "v2", GRPCFailures: .5, InTrailers: true})
	app.AwaitEnd(flagger.PhaseFailed)
	portsAwaitOnly(t, rpc, "v1")
	if report := web.Stop(); len(report.From("v2")) == 0 || len(report.Failures()) > 0 {
		t.Errorf("HTTP: %s; want answers from v2, and no failure", report)
	}
	if report := rpc.Stop(); len(report.From("v2").Failures()) == 0 || len(report.Dropped()) > 0 {
		t.Errorf("gRPC: %s; want failures from v2 alone. Traefik's log ends:\n%s", report, cluster.Log("traefik", 20))
	}
	t.Logf("HTTP: %s\ngRPC: %s\n%s", web.Report(), rpc.Report(), app.Status().History[0].Message)
}

// Adoption names the Service's unnamed port. The release renames the container's, and adds another.
func TestPortsAreRenamedAndAddedWithoutLoss(t *testing.T) {
	t.Parallel()
	app := cluster.HTTPApp(t)
	app.Service.Spec.Ports[0].Name = ""
	container := &app.Deployment.Spec.Template.Spec.Containers[0]
	container.Ports = container.Ports[:1]
	app.Canary.Spec.Analysis.StepWeights = []int32{50}
	portsBePatient(app)
	cluster.StartController(t, "-namespace="+app.Namespace)
	app.Deploy()
	direct := lab.Load(t, app.ClusterIP("shop"))
	app.Adopt()
	proxied := lab.Load(t, app.Gateway())

	cluster.Update(t, app.Deployment, func() {
		container := &app.Deployment.Spec.Template.Spec.Containers[0]
		container.Args, container.StartupProbe.HTTPGet.Port = lab.Version{Name: "v2"}.Args(), intstr.FromString("web")
		container.Ports = []corev1.ContainerPort{{Name: "web", ContainerPort: 8080}, {Name: "grpc", ContainerPort: 9090}}
	})
	cluster.Update(t, app.Canary, func() {
		app.Canary.Spec.Service.TargetPort, app.Canary.Spec.Service.Ports = new(intstr.FromString("web")), []flagger.ServicePort{portsGRPC}
	})
	awaitPorts := func(service, want string) {
		t.Helper()
		lab.Eventually(t, func() error {
			var svc corev1.Service
			cluster.Get(t, app.Namespace, service, &svc)
			got := ""
			for _, port := range svc.Spec.Ports {
				got += fmt.Sprintf("[%s %s]", port.Name, port.TargetPort.String())
			}
			if got != want {
				return fmt.Errorf("%s has %s, want %s", service, got, want)
			}
			return nil
		})
	}
	app.AwaitWeight(50)
	awaitPorts("shop-canary", "[http 8080][grpc grpc]")
	awaitPorts("shop", "[http 8080]")
	app.AwaitEnd(flagger.PhaseSucceeded)
	awaitPorts("shop", "[http web][grpc grpc]")
	lab.Must(t, lab.AwaitAnswer(t.Context(), load.Target{Address: app.Service.Spec.ClusterIP + ":90", GRPC: true}))
	for way, run := range map[string]*load.Run{"cluster IP": direct, "Traefik": proxied} {
		portsAwaitOnly(t, run, "v2")
		report := run.Stop()
		t.Logf("%s: %s", way, report)
		if len(report.Failures()) > 0 {
			t.Errorf("%s lost requests", way)
		}
	}
}
