package lab

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// The lab's Gateway takes routes from every namespace. Traefik serves it, and IngressRoutes too,
// on port 80 of NodeIP, for HTTP/1.1 and HTTP/2 without TLS.
const (
	GatewayNamespace = "gateway"
	GatewayName      = "public"
	// GatewayDomain is a domain in which every name resolves to the Gateway.
	GatewayDomain = "lab.test"
)

const gatewayManifest = `
{apiVersion: v1, kind: Namespace, metadata: {name: ` + GatewayNamespace + `}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: traefik}
spec: {controllerName: traefik.io/gateway-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: ` + GatewayName + `}
spec:
  gatewayClassName: traefik
  listeners: [{name: web, port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: All}}}]
`

// Traefik's CRD provider waits until all of these kinds exist.
var traefikKinds = []string{
	"IngressRoute", "IngressRouteTCP", "IngressRouteUDP", "Middleware", "MiddlewareTCP",
	"ServersTransport", "ServersTransportTCP", "TLSOption", "TLSStore", "TraefikService",
}

// traefikCRD has no schema, since Traefik's package holds none. Traefik itself judges the objects.
const traefikCRD = `
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.traefik.io}
spec:
  group: traefik.io
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions:
    - {name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

const prometheusConfig = `
global: {scrape_interval: 2s}
scrape_configs:
  - job_name: traefik
    static_configs: [{targets: ["127.0.0.1:8082"]}]
  - job_name: pods
    kubernetes_sd_configs: [{role: pod, kubeconfig_file: kubeconfig}]
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_annotation_prometheus_io_scrape], regex: "true", action: keep}
      - {source_labels: [__meta_kubernetes_pod_annotation_prometheus_io_path], regex: (.+), target_label: __metrics_path__}
      - source_labels: [__meta_kubernetes_pod_ip, __meta_kubernetes_pod_annotation_prometheus_io_port]
        regex: (.+);(.+)
        replacement: $1:$2
        target_label: __address__
      - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
`

// startTraefik leaves Traefik's 2 s delay between changes of configuration, as users have it.
func (l *Lab) startTraefik(ctx context.Context) error {
	var crds strings.Builder
	for _, kind := range traefikKinds {
		fmt.Fprintf(&crds, traefikCRD, kind, strings.ToLower(kind)+"s")
	}
	if err := l.installCRDs(ctx, crds.String()); err != nil {
		return err
	}
	if _, err := l.CreateManifest(ctx, GatewayNamespace, gatewayManifest); err != nil {
		return err
	}
	_, err := l.run(ctx, "traefik",
		"--global.checkNewVersion=false", "--global.sendAnonymousUsage=false", "--log.level=INFO", "--log.noColor",
		"--entryPoints.web.address="+NodeIP+":80", "--entryPoints.traefik.address=127.0.0.1:8082",
		"--providers.kubernetesGateway.statusAddress.ip="+NodeIP, "--providers.kubernetesCRD.allowEmptyServices",
		"--metrics.prometheus.buckets=0.001,0.0025,0.005,0.01,0.025,0.05,0.1,0.25,0.5,1,2.5,5,10")
	return err
}

func (l *Lab) startPrometheus(ctx context.Context) (err error) {
	if l.Prometheus, err = startPrometheus(ctx, l.dir, NodeIP+":9090", prometheusConfig); err == nil {
		l.processes = append(l.processes, l.Prometheus.process)
	}
	return err
}

func (l *Lab) awaitGateway(ctx context.Context) error {
	return awaitRunning(ctx, l.processes, func() error {
		var gateway gatewayv1.Gateway
		if err := l.Client.Get(ctx, client.ObjectKey{Namespace: GatewayNamespace, Name: GatewayName}, &gateway); err != nil {
			return err
		}
		if !meta.IsStatusConditionTrue(gateway.Status.Conditions, string(gatewayv1.GatewayConditionProgrammed)) {
			return fmt.Errorf("the Gateway is not programmed:\n%s", l.Log("traefik", 10))
		}
		_, err := l.Prometheus.Value(ctx, `up{job="traefik"} == 1`)
		return err
	})
}
