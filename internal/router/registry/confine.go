package registry

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/kube"
	"github.com/serin-dev/serin/internal/problem"
)

// confine applies -no-cross-namespace-refs. It returns the Canary without the
// hosts and parents of other namespaces, so that a route which has them from
// before loses them, and a refusal that names the first reference at fault.
func confine(ctx context.Context, reader client.Reader, c *v1beta1.Canary) (confined *v1beta1.Canary, refusal, err error) {
	own := *c
	service := &own.Spec.Service
	service.Hosts, service.GatewayRefs = nil, nil
	refuse := func(field, value, remedy string) {
		refusal = cmp.Or(refusal, problem.New(problem.InvalidSpec,
			"%s is %.253q, which is outside namespace %s, and the controller runs with -no-cross-namespace-refs: %s", field, value, c.Namespace, remedy))
	}
	isForeign := func(namespace string) bool { return namespace != "" && namespace != c.Namespace }

	for i, host := range c.Spec.Service.Hosts {
		if foreign, err := isForeignHost(ctx, reader, c, host); err != nil {
			return c, nil, err
		} else if foreign {
			refuse(fmt.Sprintf("spec.service.hosts[%d]", i), host, "remove it")
		} else {
			service.Hosts = append(service.Hosts, host)
		}
	}
	for i, parent := range c.Spec.Service.GatewayRefs {
		if isForeignParent(c, parent) {
			refuse(fmt.Sprintf("spec.service.gatewayRefs[%d].namespace", i), parent.Namespace, "attach to a Gateway, or to a Service beside the Canary")
		} else {
			service.GatewayRefs = append(service.GatewayRefs, parent)
		}
	}
	if len(service.Hosts) == 0 && len(c.Spec.Service.Hosts) > 0 {
		// A route with no host would match every host of its listener.
		service.GatewayRefs = nil
	}
	// The code that follows each of these refuses it too. Here it is refused before a release needs it.
	if ref := c.Spec.UpstreamRef; ref != nil && isForeign(ref.Namespace) {
		refuse("spec.upstreamRef.namespace", ref.Namespace, "put the Upstream beside the Canary")
	}
	for i, metric := range c.Spec.Analysis.Metrics {
		if ref := metric.TemplateRef; ref != nil && isForeign(ref.Namespace) {
			refuse(fmt.Sprintf("spec.analysis.metrics[%d].templateRef.namespace", i), ref.Namespace, "put the MetricTemplate beside the Canary")
		}
	}
	for i, alert := range c.Spec.Analysis.Alerts {
		if isForeign(alert.ProviderRef.Namespace) {
			refuse(fmt.Sprintf("spec.analysis.alerts[%d].providerRef.namespace", i), alert.ProviderRef.Namespace, "put the AlertProvider beside the Canary")
		}
	}
	return &own, refusal, nil
}

func isForeignParent(c *v1beta1.Canary, parent v1beta1.ParentRef) bool {
	return parent.Namespace != "" && parent.Namespace != c.Namespace && !admitsRoutes(parent)
}

// admitsRoutes reports whether a parent's owner says which namespaces may attach to it.
func admitsRoutes(parent v1beta1.ParentRef) bool {
	return slices.Contains([]string{"", "Gateway", "ListenerSet", "XListenerSet"}, parent.Kind)
}

// isForeignHost reports whether a host can stand for a Service of another
// namespace. A mesh would send that Service's requests along the Canary's route.
func isForeignHost(ctx context.Context, reader client.Reader, c *v1beta1.Canary, host string) (bool, error) {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if host == "*" {
		return onMesh(c.Spec.Service), nil
	}
	labels := strings.Split(host, ".")
	qualified := len(labels) > 2 && labels[2] == "svc"
	switch {
	case qualified && labels[1] == c.Namespace:
		return false, nil
	case strings.HasPrefix(host, "*"):
		return slices.Contains(labels, "svc") || strings.HasSuffix(".svc.cluster.local", host[1:]) || strings.HasSuffix(".svc.clusterset.local", host[1:]), nil
	case !qualified && (len(labels) != 2 || labels[1] == c.Namespace):
		return false, nil
	case qualified && (len(labels) == 3 || strings.HasSuffix(host, ".local")):
		return true, nil
	}
	// Only the cluster can tell shop.com from a Service's short name, or knows its own domain.
	service, err := kube.Find[corev1.Service](ctx, reader, labels[1], labels[0])
	return service != nil, err
}

// onMesh reports whether Istio would apply the route to calls inside the mesh.
func onMesh(service v1beta1.CanaryService) bool {
	const mesh = "mesh"
	return len(service.Gateways) == 0 || slices.Contains(service.Gateways, mesh) ||
		slices.ContainsFunc(service.Match, func(m v1beta1.ServiceMatch) bool { return slices.Contains(m.Gateways, mesh) })
}
