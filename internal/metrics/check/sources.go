package check

import (
	"fmt"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/metrics/prometheus"
	"github.com/serin-dev/serin/internal/metrics/source"
)

// Open returns the source that a MetricTemplate's provider describes. It makes no request.
func Open(c source.Config) (source.Source, error) {
	switch c.Provider.Type {
	case v1beta1.SourcePrometheus:
		return prometheus.New(c)
	}
	return nil, fmt.Errorf("provider.type %q is not supported", c.Provider.Type)
}
