package routing

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/problem"
	"github.com/serin-dev/serin/internal/router"
)

// Consul's reasons for faults in a route's references.
const (
	MissingBackendRef      problem.Reason = "MissingBackendRef"
	ConflictBackendRefPort problem.Reason = "ConflictBackendRefPort"
)

func resolvePort(_ context.Context, _ router.Input, ref intstr.IntOrString, field string) (int32, error) {
	if number := ref.IntValue(); number > 0 {
		return int32(number), nil
	}
	return 0, Unsupported(field+" as a name", "this version", "give the Service's port number")
}

func (r referenced) checkBackends(context.Context, router.Input) ([]string, error) { return nil, nil }

// IsGRPC reports whether a port is declared to carry gRPC.
func IsGRPC(port v1beta1.ServicePort) bool {
	return port.Name == "grpc" || strings.HasPrefix(port.Name, "grpc-") || port.AppProtocol == "grpc"
}
