package service

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/ports"
	"github.com/serin-dev/serin/internal/problem"
)

func canaryWith(t *testing.T, service string) *v1beta1.Canary {
	t.Helper()
	var c v1beta1.Canary
	if err := yaml.UnmarshalStrict([]byte("spec: {targetRef: {name: web}, service: {"+service+"}}"), &c); err != nil {
		t.Fatal(err)
	}
	return &c
}

// podsWith reads container ports such as "http:8080 :9090".
func podsWith(containerPorts string) Pods {
	var container corev1.Container
	for port := range strings.FieldsSeq(containerPorts) {
		name, number, _ := strings.Cut(port, ":")
		container.Ports = append(container.Ports, corev1.ContainerPort{Name: name, ContainerPort: intstr.Parse(number).IntVal})
	}
	return Pods{Spec: &corev1.PodSpec{Containers: []corev1.Container{container}}}
}

// moment is one reconcile of a story. Ports read "80>http 90>9090".
type moment struct {
	phase                    v1beta1.Phase
	service, primary, target string
	// want is the primary Service's ports, then after " | " the canary's if they differ, or a problem's reason.
	want string
}

func TestTargetPortsThroughARelease(t *testing.T) {
	const (
		rest, run, promote, finish = v1beta1.PhaseSucceeded, v1beta1.PhaseProgressing, v1beta1.PhasePromoting, v1beta1.PhaseFinalising
		extra                      = "targetPort: http, ports: [{name: rpc, port: 90, targetPort: rpc}]"
	)
	for name, story := range map[string][]moment{
		"a rename goes by number until the old pods are gone": {
			{rest, "targetPort: http", "http:8080", "http:8080", "80>http"},
			{rest, "targetPort: web", "http:8080", "web:8080", "80>8080"},
			{promote, "targetPort: web", "web:8080", "web:8080", "80>8080"},
			{finish, "targetPort: web", "web:8080", "web:8080", "80>8080"},
			{rest, "targetPort: web", "web:8080", "web:8080", "80>web"},
		},
		"a revert keeps the number while renamed pods hold traffic": {
			{run, "targetPort: web", "http:8080", "web:8080", "80>8080"},
			{run, "targetPort: http", "http:8080", "http:8080", "80>8080"},
			{v1beta1.PhaseFailed, "targetPort: http", "http:8080", "http:8080", "80>http"},
		},
		"a rename that the Canary has not followed is released, then refused": {
			{rest, "targetPort: http", "http:8080", "web:8080", "80>8080"},
			{promote, "targetPort: http", "web:8080", "web:8080", "80>8080"},
			{rest, "targetPort: http", "web:8080", "web:8080", "UnknownTargetPort"},
		},
		"a new number goes by name": {
			{rest, "targetPort: 8080", "http:8080", "http:8080", "80>8080"},
			{run, "targetPort: 9090", "http:8080", "http:9090", "80>http"},
			{promote, "targetPort: 9090", "http:9090", "http:9090", "80>http"},
			{rest, "targetPort: 9090", "http:9090", "http:9090", "80>9090"},
		},
		"naming an undeclared port": {
			{rest, "targetPort: 8080", "", "", "80>8080"},
			{run, "targetPort: 8080", "", "web:8080", "80>8080"},
			{run, "targetPort: web", "", "web:8080", "80>8080"},
		},
		"a new name and number at once": {
			{rest, "targetPort: http", "http:8080", "http:8080", "80>http"},
			{rest, "targetPort: web", "http:8080", "web:9090", "TargetPortMoved"},
			{rest, "targetPort: web", "http:8080 admin:9090", "web:9090", "TargetPortMoved"},
			{rest, "targetPort: http", "http:8080", "web:9090", "UnknownTargetPort"},
		},
		"a change between ports that both have is the user's": {
			{run, "targetPort: a", "a:1 b:2", "a:1 b:2", "80>a"},
			{run, "targetPort: b", "a:1 b:2", "a:1 b:2", "80>b"},
			{run, "targetPort: typo", "a:1 b:2", "a:1 b:2", "UnknownTargetPort"},
		},
		"a new port waits for the last old pod": {
			{run, extra, "http:8080", "http:8080 rpc:9090", "80>http | 80>http 90>rpc"},
			{promote, extra, "http:8080 rpc:9090", "http:8080 rpc:9090", "80>http | 80>http 90>rpc"},
			{finish, extra, "http:8080 rpc:9090", "http:8080 rpc:9090", "80>http 90>rpc"},
		},
		"discovered ports follow their side": {
			{run, "portDiscovery: true", ":80 old:1", ":80 new:2", "80>80 1>1 | 80>80 2>2"},
			{promote, "portDiscovery: true", ":80 new:2", ":80 new:2", "80>80 | 80>80 2>2"},
			{finish, "portDiscovery: true", ":80 new:2", ":80 new:2", "80>80 2>2"},
		},
	} {
		var live *corev1.Service
		for i, m := range story {
			s := &Snapshot{in: Input{Canary: canaryWith(t, "port: 80, "+m.service), Primary: podsWith(m.primary), Target: podsWith(m.target)}}
			s.in.Canary.Status.Phase, s.primary.live = m.phase, live
			primary, canary, err := s.layOutPorts()
			got := spelled(primary)
			if spelled(canary) != got {
				got += " | " + spelled(canary)
			}
			if err != nil {
				got = string(problem.From(err).Reason)
			} else {
				live = &corev1.Service{}
				for _, p := range primary {
					live.Spec.Ports = append(live.Spec.Ports, p.ServicePort())
				}
			}
			if got != m.want {
				t.Errorf("%s, moment %d: got %q, want %q", name, i, got, m.want)
			}
		}
	}
}

func TestDiscoveryHasALimit(t *testing.T) {
	var numbers []string
	for n := range ports.MaxPorts + 1 {
		numbers = append(numbers, fmt.Sprint(":", 80+n))
		if len(numbers) < ports.MaxPorts {
			continue
		}
		pods := podsWith(strings.Join(numbers, " "))
		s := &Snapshot{in: Input{Canary: canaryWith(t, "port: 80, portDiscovery: true"), Primary: pods, Target: pods}}
		_, laid, err := s.layOutPorts()
		named := ports.OfCanary(s.in.Canary, pods.Spec, pods.Spec).Ports
		if over := len(numbers) > ports.MaxPorts; over != (problem.From(err) != nil) || over != (len(named) == 1) || !over && len(laid) != len(numbers) {
			t.Errorf("of %d ports, %d are laid out and %d named: %v", len(numbers), len(laid), len(named), err)
		}
	}
}

func spelled(all []ports.Port) string {
	var words []string
	for _, p := range all {
		words = append(words, fmt.Sprintf("%d>%s", p.Number, p.Target.String()))
	}
	return strings.Join(words, " ")
}

func TestValidateNamesTheField(t *testing.T) {
	for service, want := range map[string]string{
		"port: 80, ports: [{name: quic, port: 80, protocol: UDP}]": "",

		"port: 0":                          "spec.service.port:",
		"port: 80, name: Web":              "spec.service.name:",
		"port: 80, portName: HTTP":         "spec.service.portName:",
		"port: 80, targetPort: 70000":      "spec.service.targetPort:",
		"port: 80, targetPort: not_a_name": "spec.service.targetPort:",
		"port: 80, appProtocol: a b":       "spec.service.appProtocol:",

		"port: 80, name: " + strings.Repeat("a", 56):  "leave room",
		"port: 80, headless: true, type: NodePort":    "spec.service.type:",
		"port: 80, apex: {labels: {a: b c}}":          "spec.service.apex.labels:",
		"port: 80, canary: {annotations: {a b: c}}":   "spec.service.canary.annotations:",
		"port: 80, monitor: {labels: {a b: c}}":       "spec.service.monitor.labels:",
		"port: 80, ports: [{name: http, port: 81}]":   "spec.service.ports[0].name:",
		"port: 80, ports: [{name: second, port: 80}]": "spec.service.ports[0].port:",

		"port: 80, ports: [{name: a, port: 1, nodePort: 30001}, {name: b, port: 2, nodePort: 30001}]": "spec.service.ports[1].nodePort:",
	} {
		err := Validate(canaryWith(t, service))
		if (problem.From(err) == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", service, err, want)
		}
	}
}
