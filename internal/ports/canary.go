package ports

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
)

// meshSidecars are the containers whose ports discovery passes over.
var meshSidecars = []string{"istio-proxy", "envoy", "linkerd-proxy", "kuma-sidecar", "consul-dataplane"}

// Main returns the port of service.port. It is HTTP unless the Canary says otherwise.
func Main(c *v1beta1.Canary) Port {
	s := c.Spec.Service
	p := declare(v1beta1.ServicePort{
		Name: cmp.Or(s.PortName, "http"), Port: s.Port, TargetPort: s.TargetPort, AppProtocol: s.AppProtocol,
	})
	switch {
	case s.RouteKind == v1beta1.RouteKindGRPC:
		p.Protocol = GRPC
	case p.Protocol == TCP && !strings.EqualFold(s.AppProtocol, "tcp"):
		p.Protocol = HTTP
	}
	return p
}

// Declared lists the main port and then service.ports. One of the latter is
// plain TCP unless its name or appProtocol says more.
func Declared(c *v1beta1.Canary) []Port {
	declared := []Port{Main(c)}
	for _, port := range c.Spec.Service.Ports {
		declared = append(declared, declare(port))
	}
	return declared
}

func declare(port v1beta1.ServicePort) Port {
	return FromServicePort(corev1.ServicePort{
		Name: port.Name, Port: port.Port, TargetPort: ptr.Deref(port.TargetPort, intstr.IntOrString{}),
		Protocol: port.Protocol, AppProtocol: &port.AppProtocol, NodePort: port.NodePort,
	})
}

// TooManyToDiscover reports whether pods have more than MaxPorts container ports.
func TooManyToDiscover(pods *corev1.PodSpec) bool { return len(ContainerPorts(pods)) > MaxPorts }

// Discover lists the container ports of pods that the declared ports leave out, unless there are too many.
func Discover(pods *corev1.PodSpec, declared []Port) []Port {
	if pods == nil || TooManyToDiscover(pods) {
		return nil
	}
	all, taken := slices.Clone(declared), map[string]bool{"": true}
	for _, p := range declared {
		taken[p.Name] = true
	}
	// Backwards, because of two ports with one name the last keeps it.
	for _, container := range slices.Backward(pods.Containers) {
		if slices.Contains(meshSidecars, container.Name) {
			continue
		}
		for i, port := range slices.Backward(container.Ports) {
			if slices.ContainsFunc(all, func(p Port) bool { return p.covers(port) }) {
				continue
			}
			name := port.Name
			for index := i; taken[name]; index++ {
				name = positionalName(container.Name, index, port.Protocol)
			}
			p := FromServicePort(corev1.ServicePort{Name: name, Port: port.ContainerPort, Protocol: port.Protocol})
			p.Discovered, taken[name] = true, true
			all = append(all, p)
		}
	}
	discovered := all[len(declared):]
	slices.Reverse(discovered)
	return discovered
}

// covers reports whether p leads to the container port, or holds its number.
func (p Port) covers(port corev1.ContainerPort) bool {
	spellings := []intstr.IntOrString{p.Target, intstr.FromInt32(p.ContainerPort), intstr.FromInt32(p.Number)}
	return slices.ContainsFunc(spellings, func(target intstr.IntOrString) bool { return isTarget(port, target, p.Transport) })
}

func positionalName(container string, index int, transport corev1.Protocol) string {
	stem := strings.ToLower(string(cmp.Or(transport, corev1.ProtocolTCP))) + "-" + container
	suffix := fmt.Sprintf("-%d", index)
	return stem[:min(len(stem), validation.DNS1123LabelMaxLength-len(suffix))] + suffix
}

// OfCanary is the table for references in a Canary. A port answers to its name
// on either side, so a release that renames it breaks neither the old reference
// nor the new one. Either template may be nil.
func OfCanary(c *v1beta1.Canary, primary, target *corev1.PodSpec) Table {
	table := Table{Service: c.ApexName()}
	for _, p := range Declared(c) {
		table.Ports = append(table.Ports, p.onEither(primary, target))
	}
	if !c.Spec.Service.PortDiscovery {
		return table
	}
	for _, pods := range []*corev1.PodSpec{target, primary} {
		for _, p := range Discover(pods, table.Ports) {
			table.Ports = append(table.Ports, p.onEither(primary, target))
		}
	}
	return table
}

func (p Port) onEither(primary, target *corev1.PodSpec) Port {
	p = p.On(primary, target)
	for _, pods := range []*corev1.PodSpec{primary, target} {
		if port, found := Find(pods, intstr.FromInt32(p.ContainerPort), p.Transport); found {
			p.addName(cmp.Or(port.Name, Unnamed(port.ContainerPort)))
		}
	}
	return p
}
