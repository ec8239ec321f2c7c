package canary

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/alert"
	"github.com/serin-dev/serin/internal/kube"
	"github.com/serin-dev/serin/internal/metrics/check"
	"github.com/serin-dev/serin/internal/release"
)

const probeTimeout = time.Minute

// probeQueries tries a Canary's own queries once, so that a broken one shows
// at adoption and not in the first release. The built-in checks are left out,
// since they can do without Prometheus.
func (r *reconciler) probeQueries(ctx context.Context, canary *v1beta1.Canary) {
	metrics := &canary.Spec.Analysis.Metrics
	*metrics = slices.DeleteFunc(*metrics, func(m v1beta1.Metric) bool { return m.Query == "" && m.TemplateRef == nil })
	if len(*metrics) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	for i, reading := range r.Checker.Read(ctx, check.Request{Canary: canary, Reader: r.Cluster.Live, Since: time.Now()}) {
		if reading.Error != "" {
			reason, message := string(release.ReasonSourceBroken), shorten((*metrics)[i].Name+" cannot be read: "+reading.Error)
			r.Recorder.Record(ctx, canary, kube.Event{Type: corev1.EventTypeWarning, Reason: reason, Action: "ProbeMetric", Note: message})
			r.Alerts.Event(canary, alert.Event{Type: corev1.EventTypeWarning, Reason: reason, Message: message})
		}
	}
}
