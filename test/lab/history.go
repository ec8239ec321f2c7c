package lab

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/golang/snappy"
	"github.com/prometheus/common/model"
	"google.golang.org/protobuf/encoding/protowire"
)

// Stale is the value with which Prometheus marks a series that a scrape no longer found.
var Stale = model.SampleValue(math.Float64frombits(0x7ff0000000000002))

// StartEmptyPrometheus runs a real Prometheus that scrapes nothing. Write gives it a past.
func StartEmptyPrometheus(t testing.TB) *Prometheus {
	t.Helper()
	dir := t.TempDir()
	Must(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), nil, 0o600))
	ports, err := freePorts(1)
	Must(t, err)
	address := fmt.Sprintf("127.0.0.1:%d", ports[0])
	process, err := startPinned(t.Context(), dir, "prometheus", "--web.enable-remote-write-receiver", "--web.listen-address="+address)
	Must(t, err)
	p := &Prometheus{URL: "http://" + address, process: process}
	t.Cleanup(p.Stop)
	Must(t, process.await(t.Context(), func() error {
		_, err := p.Value(t.Context(), "vector(1)")
		return err
	}))
	return p
}

// Write stores series through the remote-write API. Their samples must be of the last hour, oldest first.
func (p *Prometheus) Write(t testing.TB, series ...*model.SampleStream) {
	t.Helper()
	var request []byte
	for _, s := range series {
		request = field(request, 1, timeSeries(s))
	}
	resp, err := http.Post(p.URL+"/api/v1/write", "application/x-protobuf", bytes.NewReader(snappy.Encode(nil, request)))
	Must(t, err)
	defer resp.Body.Close()
	if text, _ := io.ReadAll(resp.Body); resp.StatusCode != http.StatusNoContent {
		t.Fatalf("remote write: %s: %s", resp.Status, text)
	}
}

// timeSeries encodes the protocol's message, whose generated type lives in Prometheus's own large module.
func timeSeries(s *model.SampleStream) []byte {
	var message []byte
	for _, name := range slices.Sorted(maps.Keys(s.Metric)) {
		message = field(message, 1, field(field(nil, 1, []byte(name)), 2, []byte(s.Metric[name])))
	}
	for _, point := range s.Values {
		sample := protowire.AppendFixed64(protowire.AppendTag(nil, 1, protowire.Fixed64Type), math.Float64bits(float64(point.Value)))
		sample = protowire.AppendVarint(protowire.AppendTag(sample, 2, protowire.VarintType), uint64(point.Timestamp))
		message = field(message, 2, sample)
	}
	return message
}

func field(message []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), value)
}
