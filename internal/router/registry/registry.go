// Package registry finds the router for a provider's name.
package registry

import (
	"strings"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/problem"
	"github.com/serin-dev/serin/internal/router"
	"github.com/serin-dev/serin/internal/router/gatewayapi"
	"github.com/serin-dev/serin/internal/router/kubernetes"
)

// For returns the router that spec.provider or -mesh-provider names.
func For(provider string, opts router.Options) (router.Router, error) {
	switch v1beta1.Provider(provider) {
	case v1beta1.ProviderKubernetes:
		return kubernetes.New(), nil
	case v1beta1.ProviderGatewayAPI:
		return gatewayapi.New(gatewayapi.V1, opts), nil
	case v1beta1.ProviderGatewayAPIV1beta1:
		return gatewayapi.New(gatewayapi.V1beta1, opts), nil
	}
	if strings.HasPrefix(provider, "appmesh") {
		return nil, problem.New(problem.Unsupported, "provider %s is not supported, because AWS App Mesh is out of service: choose another provider", provider)
	}
	return nil, problem.New(problem.Unsupported, "provider %q is unknown: set spec.provider or -mesh-provider to gatewayapi:v1, gatewayapi:v1beta1 or kubernetes", provider)
}
