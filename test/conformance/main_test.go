//go:build conformance

// Package conformance holds the checks of provisioned Gateways that are too slow for CI.
package conformance

import (
	"fmt"
	"os"
	"testing"

	"github.com/serin-dev/serin/test/lab"
)

const className = "serin"

var cluster *lab.Lab

func TestMain(m *testing.M) {
	os.Exit(lab.Run(func(l *lab.Lab) int {
		cluster = l
		return m.Run()
	}))
}

// provision runs a controller, and a class whose Gateways have a cluster IP.
func provision(t *testing.T, replicas int) {
	t.Helper()
	cluster.StartController(t, "-gateway-proxy-image="+cluster.TraefikImage(t), "-gateway-agent-image="+cluster.SerinImage(t))
	cluster.CreateYAML(t, "default", fmt.Sprintf(`
apiVersion: serin.dev/v1alpha1
kind: GatewayParameters
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  resources: {requests: {cpu: 1m}}
  networkPublishing: {type: ClusterIPService}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: %[1]s}
spec:
  controllerName: serin.dev/gateway-controller
  parametersRef: {group: serin.dev, kind: GatewayParameters, namespace: default, name: %[1]s}
`, className, replicas))
}
