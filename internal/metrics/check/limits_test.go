package check

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/metrics/source"
)

// fill repeats an item until a reply is almost as long as it may be.
func fill(item string) string {
	return strings.Repeat(item+",", (source.MaxReply-200)/(len(item)+1)-1) + item
}

func TestAReplyOfTinyEntriesIsRefused(t *testing.T) {
	const prom, influx, many = v1beta1.SourcePrometheus, v1beta1.SourceInfluxDB, "entries: aggregate in the query"
	event := "event: data\ndata: {\"data\":[{}" + strings.Repeat(",{}", 1000) + "]}\n\n"
	expect(t, map[string]answer{
		"objects":            {v1beta1.SourceNewRelic, nerdGraph(fill(`{}`)), nil, many},
		"numbers":            {insights, `{"facets":[` + fill(`0`) + `]}`, nil, many},
		"behind a backslash": {insights, `{"a":"\\","b":"\"","facets":[` + fill(`0`) + `]}`, nil, many},
		"series":             {prom, promResult("matrix", `[`+fill(`{}`)+`]`), nil, many},
		"events":             {v1beta1.SourceSplunk, strings.Repeat(event, 1000), nil, many},
		"cells":              {influx, "result,table,_value\n" + fill(``), nil, many},
		"rows":               {influx, "result,table,_value\n" + strings.Repeat(",,1\n", 300_000), nil, many},

		"the shortest real samples": {prom, promResult("matrix", `[{"values":[`+fill(`[1700000000,"0"]`)+`,[1800000000,"2"]]}]`), []float64{2}, ""},
		"the shortest real buckets": {prom, promResult("matrix", `[{"histograms":[[1,{"buckets":[`+fill(`[0,"16","32","1"]`)+`]}]]}]`), nil, ""},
		"brackets in a label":       {prom, promResult("vector", `[{"metric":{"a":"[`+fill(`{}`)+`"},"value":[1,"2"]}]`), []float64{2}, ""},
	})
}

func TestShortRowsUnderAWideHeader(t *testing.T) {
	body := "result,table,_value" + strings.Repeat(",x", 200_000) + "\n" + strings.Repeat("r,0,\n", 50_000) + "r,0,2\n"
	expect(t, map[string]answer{"influxdb": {v1beta1.SourceInfluxDB, body, []float64{2}, ""}})
}

func TestARoundKeepsOnlyTheValuesThatCanBeShown(t *testing.T) {
	var samples []string
	for _, value := range []int{5, 6, 9, 4, 1, 9, 1, 3} {
		samples = append(samples, fmt.Sprintf(`{"value":[1,"%d"]}`, value))
	}
	checker := New(Options{MetricsServer: serve(t, promResult("vector", "["+strings.Join(samples, ",")+"]"))})
	canary := &v1beta1.Canary{}
	canary.Spec.Analysis.Metrics = []v1beta1.Metric{{Name: "queue", Query: "queue"}}
	if got := checker.Read(t.Context(), Request{Canary: canary})[0]; !slices.Equal(got.Values, []float64{5, 9, 1}) {
		t.Errorf("got %+v, want the first, the highest and the lowest, in their order", got)
	}
}

func TestAnOutsizedProviderIsRefused(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	for name, c := range map[string]struct {
		edit  func(*source.Config)
		field string
	}{
		"address":     {func(c *source.Config) { c.Provider.Address += long }, "provider.address"},
		"long header": {func(c *source.Config) { c.Provider.Headers = map[string][]string{"A": {long}} }, "provider.headers"},
		"long name":   {func(c *source.Config) { c.Provider.Headers = map[string][]string{long: nil} }, "provider.headers"},
		"many values": {func(c *source.Config) { c.Provider.Headers = map[string][]string{"A": make([]string, 101)} }, "provider.headers"},
		"CA":          {func(c *source.Config) { c.Secret["ca.crt"] = []byte(long) }, "ca.crt"},
	} {
		config := configOf(v1beta1.SourcePrometheus, "http://127.0.0.1:1/")
		c.edit(&config)
		if _, err := Open(config); err == nil || !strings.Contains(err.Error(), c.field+" has more than") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
