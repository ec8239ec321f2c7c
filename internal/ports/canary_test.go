package ports

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
)

func canaryWith(t *testing.T, service string) *v1beta1.Canary {
	t.Helper()
	return parse[v1beta1.Canary](t, "spec: {targetRef: {name: api}, service: {port: 80, "+service+"}}")
}

func TestProtocols(t *testing.T) {
	for service, want := range map[string]Protocol{
		"":                               HTTP,
		"portName: web":                  HTTP,
		"portName: grpc":                 GRPC,
		"portName: grpc-api":             GRPC,
		"portName: grpcx":                HTTP,
		"portName: http2-api":            HTTP2,
		"appProtocol: grpc":              GRPC,
		"appProtocol: kubernetes.io/h2c": HTTP2,
		"appProtocol: TCP":               TCP,
		"routeKind: GRPCRoute":           GRPC,

		"ports: [{name: redis, port: 81}]":                                TCP,
		"ports: [{name: redis, port: 81}], routeKind: GRPCRoute":          TCP,
		"ports: [{name: http-admin, port: 81}]":                           HTTP,
		"ports: [{name: admin, port: 81, appProtocol: http}]":             HTTP,
		"ports: [{name: grpc, port: 81, appProtocol: kubernetes.io/h2c}]": GRPC,
		"ports: [{name: http-quic, port: 81, protocol: UDP}]":             UDP,
	} {
		declared := Declared(canaryWith(t, service))
		if got := declared[len(declared)-1].Protocol; got != want {
			t.Errorf("%q is %s, want %s", service, got, want)
		}
	}
}

func TestDiscovery(t *testing.T) {
	pods := parse[corev1.PodSpec](t, `
initContainers: [{name: warm, ports: [{containerPort: 7000}]}]
containers:
  - name: app
    ports:
      - {name: web, containerPort: 8080}
      - {name: quic, containerPort: 8080, protocol: UDP}
      - {name: http, containerPort: 8081}
      - {name: shadowed, containerPort: 80}
      - {name: stats, containerPort: 9100}
  - {name: istio-proxy, ports: [{containerPort: 15090}]}
  - {name: cache, ports: [{containerPort: 6379}, {name: stats, containerPort: 9101}, {containerPort: 53, protocol: UDP}]}
`)
	const want = "quic=8080/UDP tcp-app-2=8081/TCP tcp-app-4=9100/TCP tcp-cache-0=6379/TCP stats=9101/TCP udp-cache-2=53/UDP"
	for _, target := range []string{"web", "8080", `"8080"`} {
		var got []string
		for _, p := range Discover(pods, Declared(canaryWith(t, "targetPort: "+target))) {
			got = append(got, fmt.Sprintf("%s=%d/%s", p.Name, p.Number, p.Transport))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("targetPort %s: got %s, want %s", target, got, want)
		}
	}
}

func TestRenamedPortAnswersToBothNames(t *testing.T) {
	primary := podsWith(t, "{name: old, containerPort: 8080}, {name: stats, containerPort: 9100}")
	target := podsWith(t, "{name: new, containerPort: 8080}, {name: metrics, containerPort: 9100}, {name: extra, containerPort: 9200}")
	for _, targetPort := range []string{"old", "new", "8080"} {
		table := OfCanary(canaryWith(t, "portDiscovery: true, targetPort: "+targetPort), primary, target)
		for ref, want := range map[Ref]int32{"old": 80, "new": 80, "stats": 9100, "metrics": 9100, "extra": 9200, "8080": 0, "http": 0} {
			if got, _ := table.Resolve(ref); got.Number != want {
				t.Errorf("targetPort %s: %q means port %d, want %d", targetPort, ref, got.Number, want)
			}
		}
	}
}
