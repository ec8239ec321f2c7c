package evidence

import (
	"bytes"
	"fmt"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/model"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/serin-dev/serin/internal/outbound"
)

// A page comes from a user's pod, and its size alone does not bound its cost:
// two bytes can stand for a metric, and each bucket gets a copy of every label.
const (
	// maxItems limits the samples, labels and buckets of a page, before it is parsed.
	maxItems = 1_000_000
	// The rest limit the metrics whose names a Canary looks for.
	maxLabels     = 64
	maxLabelBytes = 4 << 10
	maxKeptParts  = 200_000
	// maxBuckets limits one histogram, and the sum of all pods' histograms.
	maxBuckets = 2000
)

// bounds identifies a classic or a native bucket.
type bounds struct {
	le           model.LabelValue
	lower, upper model.FloatString
}

var (
	errTooManyItems  = fmt.Errorf("its metrics have over %d samples, labels and buckets: serve fewer, or set judge.source to Prometheus", maxItems)
	errTooManySeries = fmt.Errorf("its request series have over %d labels and buckets in all: serve fewer, or set judge.source to Prometheus", maxKeptParts)
	errTooManyBounds = fmt.Errorf("the request histograms have over %d different buckets: use fewer, and the same in each pod", maxBuckets)
	errLargeMetric   = fmt.Errorf("a request metric has over %d labels, %d KiB of labels or %d buckets: make it smaller", maxLabels, maxLabelBytes>>10, maxBuckets)
)

func checkMetric(m *dto.Metric) error {
	size := 0
	for _, label := range m.GetLabel() {
		size += len(label.GetName()) + len(label.GetValue())
	}
	h := m.GetHistogram()
	buckets := len(h.GetBucket()) + len(h.GetPositiveDelta()) + len(h.GetPositiveCount()) + len(m.GetSummary().GetQuantile())
	if len(m.GetLabel()) > maxLabels || size > maxLabelBytes || buckets > maxBuckets {
		return errLargeMetric
	}
	return nil
}

// countItems estimates how many objects parsing a page would make, and allocates none.
func countItems(reply outbound.Reply) (items int) {
	if !isBinary(reply) {
		return bytes.Count(reply.Body, []byte("\n")) + bytes.Count(reply.Body, []byte("="))
	}
	for rest := reply.Body; len(rest) > 0; {
		family, n := protowire.ConsumeBytes(rest)
		if n < 0 {
			break
		}
		items, rest = items+countMessages(family, familyType), rest[n:]
	}
	return items
}

var familyType = (&dto.MetricFamily{}).ProtoReflect().Descriptor()

// countMessages counts an encoded message and those inside it. What is
// malformed is the parser's to refuse.
func countMessages(encoded []byte, of protoreflect.MessageDescriptor) int {
	count := 1
	for len(encoded) > 0 {
		number, kind, n := protowire.ConsumeField(encoded)
		if n < 0 {
			break
		}
		if field := of.Fields().ByNumber(number); kind == protowire.BytesType && field != nil && field.Message() != nil {
			_, _, tag := protowire.ConsumeTag(encoded)
			content, _ := protowire.ConsumeBytes(encoded[tag:])
			count += countMessages(content, field.Message())
		}
		encoded = encoded[n:]
	}
	return count
}
