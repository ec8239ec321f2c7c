package check

import (
	"context"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
)

// blank gives objects with no selector, and so no pods.
type blank struct{ client.Reader }

func (blank) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return nil
}

func TestOnlyAnExcessInWhatIsDescribedStopsTheJudge(t *testing.T) {
	c := &v1beta1.Canary{}
	c.Spec.Analysis.Metrics = make([]v1beta1.Metric, v1beta1.MaxEntries+1)
	if subject, err := Describe(t.Context(), blank{}, c, "istio"); err != nil || len(subject.Ports) != 1 {
		t.Errorf("with too many metrics: %+v, %v", subject, err)
	}
	c.Spec.Service.RouteRefs = make([]v1beta1.RouteRef, v1beta1.MaxEntries+1)
	if _, err := Describe(t.Context(), blank{}, c, "istio"); err == nil || !strings.Contains(err.Error(), "spec.service.routeRefs") {
		t.Errorf("with too many routes: %v", err)
	}
}
