package ports

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func podsWith(t *testing.T, containerPorts string) *corev1.PodSpec {
	t.Helper()
	return parse[corev1.PodSpec](t, "containers: [{name: app, ports: ["+containerPorts+"]}]")
}

func serviceWith(t *testing.T, servicePorts string) *corev1.Service {
	t.Helper()
	return parse[corev1.Service](t, "{metadata: {name: api}, spec: {ports: ["+servicePorts+"]}}")
}

// resolved prints the port that ref means, or nothing.
func resolved(table Table, ref Ref) string {
	if port, err := table.Resolve(ref); err == nil {
		return port.String()
	}
	return ""
}

func TestSyntaxAndLookup(t *testing.T) {
	port := func(number int32, name string) Port {
		return Port{Number: number, WorkloadName: name, ContainerPort: 8080, Transport: corev1.ProtocolTCP}
	}
	api := Table{Service: "api", Ports: []Port{port(80, "http"), port(9090, "admin"), port(0, "metrics")}}
	twin := Table{Service: "twin", Ports: []Port{port(80, "http"), port(8080, "http")}}
	anon := Table{Service: "anon", Ports: []Port{port(80, "cslport-8080")}}
	for _, c := range []struct {
		table Table
		refs  []Ref
		valid bool
		want  string
	}{
		{api, []Ref{"80", "http", "080", "+80", RefOf(intstr.FromInt(80)), RefOf(intstr.FromString("80"))}, true, "http (port 80)"},
		{api, []Ref{"9090"}, true, "admin (port 9090)"},
		{api, []Ref{"metrics"}, true, "metrics"},
		{api, []Ref{"8080", "65535", "HTTP", "80a", "0x50", "8e1", "abcdefghijklmno"}, true, ""},
		{api, []Ref{"0", "", "-80", "65536", " 80", "80.0", "80-80", "4294967376"}, false, ""},
		{api, []Ref{"-http", "http-", "ht--tp", "ht_tp", "abcdefghijklmnop", "\u212a8s"}, false, ""},
		{twin, []Ref{"8080"}, true, "http (port 8080)"},
		{twin, []Ref{"http"}, true, "http (port 80)"},
		{anon, []Ref{"80", "cslport-8080"}, true, "cslport-8080 (port 80)"},
		{anon, []Ref{"8080"}, true, ""},
	} {
		for _, ref := range c.refs {
			if err := ref.Validate(); (err == nil) != c.valid {
				t.Errorf("%q: syntax error %v, want valid = %t", ref, err, c.valid)
			}
			if got := resolved(c.table, ref); got != c.want {
				t.Errorf("%q on %s means %q, want %q", ref, c.table.Service, got, c.want)
			}
		}
	}
}

func TestNamesComeFromWorkloads(t *testing.T) {
	for name, c := range map[string]struct {
		service string
		// workloads holds container ports, of the smallest workload first.
		workloads   []string
		want        string
		works, dead []Ref
	}{
		"target by name": {"{name: web, port: 80, targetPort: http}", []string{"{name: http, containerPort: 8080}"},
			"http (port 80)", []Ref{"80", "http"}, []Ref{"web", "8080"}},
		"target by name, no workload": {"{name: web, port: 80, targetPort: http}", nil,
			"http (port 80)", []Ref{"80", "http"}, []Ref{"web"}},
		"target by number": {"{name: web, port: 80, targetPort: 8080}", []string{"{name: http, containerPort: 8080}"},
			"http (port 80)", []Ref{"80", "http"}, []Ref{"web", "cslport-8080"}},
		"unnamed": {"{name: http, port: 80, targetPort: 8080}", []string{"{containerPort: 8080}"},
			"cslport-8080 (port 80)", []Ref{"80", "cslport-8080"}, []Ref{"http", "8080"}},
		"undeclared": {"{name: http, port: 80, targetPort: 8080}", []string{""},
			"cslport-8080 (port 80)", []Ref{"80", "cslport-8080"}, []Ref{"http", "8080"}},
		"the largest decides": {"{port: 80, targetPort: 8080}", []string{"{name: new, containerPort: 8080}", "{name: old, containerPort: 8080}", ""},
			"old (port 80)", []Ref{"80", "old"}, []Ref{"new"}},
		"UDP beside TCP": {"{name: u, port: 53, targetPort: dns, protocol: UDP}, {name: t, port: 53, targetPort: dns-tcp}",
			[]string{"{name: dns, containerPort: 53, protocol: UDP}, {name: dns-tcp, containerPort: 53}"},
			"dns-tcp (port 53)", []Ref{"53", "dns-tcp"}, []Ref{"dns"}},
	} {
		var workloads []Workload
		for i, containerPorts := range c.workloads {
			workloads = append(workloads, Workload{Name: fmt.Sprint(i), Replicas: int32(i), Pods: podsWith(t, containerPorts)})
		}
		table := OfService(serviceWith(t, c.service), workloads)
		for _, ref := range c.works {
			if got := resolved(table, ref); got != c.want {
				t.Errorf("%s: %q means %q, want %q", name, ref, got, c.want)
			}
		}
		for _, ref := range c.dead {
			if got := resolved(table, ref); got != "" {
				t.Errorf("%s: %q means %q, want nothing", name, ref, got)
			}
		}
	}
}

func TestServiceWithoutSelectorIsNamedBySlices(t *testing.T) {
	for _, c := range []struct{ service, slice, want string }{
		{"{name: sql, port: 80}", "{name: sql, port: 5432}", "sql (port 80)"},
		{"{name: sql, port: 80}", "", "sql (port 80)"},
		{"{port: 80}", "{port: 5432}", "cslport-5432 (port 80)"},
	} {
		slice := parse[discoveryv1.EndpointSlice](t, "ports: ["+c.slice+"]")
		if got := resolved(OfExternal(serviceWith(t, c.service), []discoveryv1.EndpointSlice{*slice}), "80"); got != c.want {
			t.Errorf("%s with %s: got %q, want %q", c.service, c.slice, got, c.want)
		}
	}
}

func TestErrorsSayWhatWasMeant(t *testing.T) {
	table := OfService(
		serviceWith(t, "{name: web, port: 80, targetPort: 8080}, {name: ops, port: 81, targetPort: 9000}, {name: u, port: 53, protocol: UDP}"),
		[]Workload{{Pods: podsWith(t, "{name: http, containerPort: 8080}")}})
	for ref, want := range map[Ref]string{
		"8080":         "a container port's number, and a number means the Service's own port, so write 80 or http",
		"ops":          "the Service port's own name, and a name means the workload's port, so write 81 or cslport-9000",
		"HTTP":         "case-sensitive",
		"cslport-8080": "has a name, so write 80 or http",
		"53":           "that port is UDP",
		"ht_tp":        "is not a port reference",
		"other":        `"other" is no port of Service api;`,
	} {
		_, err := table.Resolve(ref)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || !strings.HasSuffix(got, "its ports are http (port 80), cslport-9000 (port 81)") {
			t.Errorf("%q: got %q, want %q and the list of ports", ref, got, want)
		}
	}
}
