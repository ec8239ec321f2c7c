package registry

import (
	"testing"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/router/routing"
)

// The hosts that only a cluster can judge are tested against one.
func TestHostsOfOtherNamespaces(t *testing.T) {
	c := &v1beta1.Canary{}
	c.Namespace = "shop"
	for want, hosts := range map[bool][]string{
		false: {"cart", "cart.shop", "cart.shop.svc", "cart.shop.svc.cluster.local", "*.shop.svc.cluster.local", "www.example.com", "*.example.com", "api.svc.example.com"},
		true: {
			"pay.bank.svc", "Pay.Bank.SVC.cluster.local.", "pay.bank.svc.clusterset.local", "shop.bank.svc.cluster.local",
			"*", "*.local", "*.clusterset.local", "*al", "*.svc.cluster.local", "*.bank.svc.cluster.local", "*.bank.svc.example",
		},
	} {
		for _, host := range hosts {
			if got, err := isForeignHost(t.Context(), nil, c, host); got != want || err != nil {
				t.Errorf("%s: got %t, %v", host, got, err)
			}
		}
	}
	c.Spec.Service.Gateways = []string{"edge/public"}
	if foreign, _ := isForeignHost(t.Context(), nil, c, "*"); foreign {
		t.Error("* is refused on an edge gateway")
	}
	c.Spec.Service.Match = []v1beta1.ServiceMatch{{Gateways: []string{"mesh"}}}
	if foreign, _ := isForeignHost(t.Context(), nil, c, "*"); !foreign {
		t.Error("a match has put * on the mesh")
	}
}

func TestAWildcardIsEvictedByTheRoutesOwnGateways(t *testing.T) {
	for route, stays := range map[string]bool{
		`{"hosts": ["*"], "gateways": ["public"]}`: true,
		`{"hosts": ["*"]}`:                         false,
		`{"hosts": ["*"], "gateways": ["public"], "http": [{"match": [{"gateways": ["mesh"]}]}]}`: false,
	} {
		// The spec says the opposite.
		c, spec := &v1beta1.Canary{}, routing.Decode(route)
		if !stays {
			c.Spec.Service.Gateways = []string{"public"}
		}
		if err := dropForeign(t.Context(), nil, c, spec); err != nil || (len(spec["hosts"].([]any)) == 1) != stays {
			t.Errorf("%s became %v: %v", route, spec, err)
		}
	}
}
