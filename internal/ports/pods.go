package ports

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Unnamed is the name of a workload's port that has none of its own.
func Unnamed(number int32) string { return fmt.Sprintf("cslport-%d", number) }

// ContainerPorts lists the ports that a Service can target by name: those of
// the containers and of the init containers that keep running. It accepts nil.
func ContainerPorts(pods *corev1.PodSpec) []corev1.ContainerPort {
	if pods == nil {
		return nil
	}
	var all []corev1.ContainerPort
	for _, container := range pods.Containers {
		all = append(all, container.Ports...)
	}
	for _, container := range pods.InitContainers {
		if container.RestartPolicy != nil && *container.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			all = append(all, container.Ports...)
		}
	}
	return all
}

// Find returns the container port that a targetPort means, if pods declare it.
func Find(pods *corev1.PodSpec, target intstr.IntOrString, transport corev1.Protocol) (corev1.ContainerPort, bool) {
	for _, port := range ContainerPorts(pods) {
		if isTarget(port, target, transport) {
			return port, true
		}
	}
	return corev1.ContainerPort{}, false
}

func isTarget(port corev1.ContainerPort, target intstr.IntOrString, transport corev1.Protocol) bool {
	if cmp.Or(port.Protocol, corev1.ProtocolTCP) != transport {
		return false
	}
	if target.Type == intstr.String {
		return port.Name != "" && port.Name == target.StrVal
	}
	return port.ContainerPort == target.IntVal
}

// On returns p named by the first of the templates that declares its target.
func (p Port) On(templates ...*corev1.PodSpec) Port {
	p.WorkloadName, p.ContainerPort, p.OtherNames = p.Target.StrVal, p.Target.IntVal, nil
	for _, pods := range templates {
		if port, found := Find(pods, p.Target, p.Transport); found {
			p.WorkloadName, p.ContainerPort = port.Name, port.ContainerPort
			break
		}
	}
	if p.WorkloadName == "" {
		p.WorkloadName = Unnamed(p.ContainerPort)
	}
	return p
}

func (p *Port) addName(name string) {
	if name != "" && !p.IsNamed(name) {
		p.OtherNames = append(slices.Clip(p.OtherNames), name)
	}
}
