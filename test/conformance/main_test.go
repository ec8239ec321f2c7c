//go:build conformance

// Package conformance holds the checks of provisioned Gateways that are too slow for CI.
package conformance

import (
	"fmt"
	"os"
	"testing"

	"github.com/serin-dev/serin/test/lab"
)

// className is also the namespace of the class's parameters.
const className = "default"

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
	cluster.StartController(t, cluster.GatewayFlags(t)...)
	cluster.CreateClass(t, className, fmt.Sprintf(
		"{replicas: %d, resources: {requests: {cpu: 1m}}, networkPublishing: {type: ClusterIPService}}", replicas))
}
