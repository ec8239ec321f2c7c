package api

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/serin-dev/serin/test/lab"
)

// metricsData is what a source holds: series of points one minute apart. The last
// point is of the last complete minute. "null" is a missing number.
type metricsData [][]string

// metricsFilling is the value of the minute that is still filling, where a product reports one.
const metricsFilling = "999"

// metricsToken is in every Secret, and must be in no Reading.
const metricsToken = "s3cret-token"

// metricsVendor is one product: how to reach it, and a server that holds given data.
type metricsVendor struct {
	name, kind, query string
	secret            map[string]string
	// asked reports whether a request is the documented one, with its credentials.
	asked func(r *http.Request, body string) bool
	// serve returns the server. minute is when the minute that is still filling began.
	serve func(t *testing.T, data metricsData, minute time.Time) http.Handler
}

// render joins what each point and each series become. A filling value adds a point to every series.
func (d metricsData) render(minute time.Time, filling, separator string,
	point func(series int, start time.Time, value string) string, series func(i int, points string) string,
) string {
	var all []string
	for i, values := range d {
		var points []string
		for j, value := range values {
			points = append(points, point(i, minute.Add(time.Duration(j-len(values))*time.Minute), value))
		}
		if filling != "" {
			points = append(points, point(i, minute, filling))
		}
		all = append(all, series(i, strings.Join(points, separator)))
	}
	return strings.Join(all, separator)
}

func metricsAsIs(_ int, points string) string { return points }

func metricsWrap(format string) func(int, string) string {
	return func(_ int, points string) string { return fmt.Sprintf(format, points) }
}

// metricsStandIn serves the text that a vendor's documentation describes.
func metricsStandIn(text func(metricsData, time.Time) string) func(*testing.T, metricsData, time.Time) http.Handler {
	return func(_ *testing.T, data metricsData, minute time.Time) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text(data, minute)) })
	}
}

func metricsProxyTo(t *testing.T, address string) http.Handler {
	target, err := url.Parse(address)
	lab.Must(t, err)
	return httputil.NewSingleHostReverseProxy(target)
}

// metricsRealPrometheus holds the series shop{data="KEY"}.
func metricsRealPrometheus(prometheus *lab.Prometheus) func(*testing.T, metricsData, time.Time) http.Handler {
	return func(t *testing.T, data metricsData, minute time.Time) http.Handler {
		for i, values := range data {
			s := &model.SampleStream{Metric: model.Metric{"__name__": "shop", "data": model.LabelValue(metricsKey(t)), "i": model.LabelValue(fmt.Sprint(i))}}
			for j, text := range values {
				var value model.SampleValue
				lab.Must(t, json.Unmarshal([]byte(`"`+strings.Replace(text, "null", "NaN", 1)+`"`), &value))
				s.Values = append(s.Values, model.SamplePair{Timestamp: model.TimeFromUnix(minute.Unix() + 60*int64(j-len(values))), Value: value})
			}
			prometheus.Write(t, s)
		}
		return metricsProxyTo(t, prometheus.URL)
	}
}

// metricsRealGraphite holds the series KEY.*, written with Graphite's own tools.
func metricsRealGraphite(address, dir string) func(*testing.T, metricsData, time.Time) http.Handler {
	return func(t *testing.T, data metricsData, minute time.Time) http.Handler {
		const script = "import sys, whisper; whisper.create(sys.argv[1], [(60, 60)]); whisper.update_many(sys.argv[1], [p.split(':') for p in sys.argv[2:]])"
		for i, values := range data {
			args := []string{"-c", script, filepath.Join(dir, fmt.Sprintf("%s_%d.wsp", metricsKey(t), i)), fmt.Sprint(minute.Unix(), ":", metricsFilling)}
			for j, value := range values {
				if value != "null" {
					args = append(args, fmt.Sprint(minute.Unix()+60*int64(j-len(values)), ":", value))
				}
			}
			if out, err := exec.Command("/usr/bin/python3", args...).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
		}
		return metricsProxyTo(t, address)
	}
}

// metricsKey is a word that differs for each test.
func metricsKey(t *testing.T) string {
	return strings.NewReplacer("/", "", "_", "", "'", "").Replace(t.Name())
}

func metricsDatadog(d metricsData, minute time.Time) string {
	point := func(_ int, at time.Time, v string) string { return fmt.Sprintf("[%d.0,%s]", at.UnixMilli(), v) }
	return `{"status":"ok","series":[` + d.render(minute, metricsFilling, ",", point, metricsWrap(`{"interval":60,"pointlist":[%s]}`)) + `]}`
}

// CloudWatch lists the newest point first, and leaves missing ones out.
func metricsCloudWatch(d metricsData, minute time.Time) string {
	var results []string
	for _, series := range d {
		times, values := fmt.Sprint(minute.Unix()), metricsFilling
		for age := 1; age <= len(series); age++ {
			if v := series[len(series)-age]; v != "null" {
				times, values = fmt.Sprint(times, ",", minute.Unix()-60*int64(age)), values+","+v
			}
		}
		results = append(results, fmt.Sprintf(`{"Id":"e1","StatusCode":"Complete","Timestamps":[%s],"Values":[%s]}`, times, values))
	}
	return `{"Messages":[],"MetricDataResults":[` + strings.Join(results, ",") + `]}`
}

func metricsNerdGraph(d metricsData, minute time.Time) string {
	point := func(i int, at time.Time, v string) string {
		return fmt.Sprintf(`{"facet":"pod-%d","pod":"pod-%[1]d","beginTimeSeconds":%d,"endTimeSeconds":%d,"percentile.duration":{"99":%s}}`, i, at.Unix(), at.Unix()+60, v)
	}
	return `{"data":{"actor":{"account":{"nrql":{"results":[` + d.render(minute, metricsFilling, ",", point, metricsAsIs) + `]}}}}}`
}

func metricsInsights(d metricsData, minute time.Time) string {
	if len(d) == 1 && len(d[0]) == 1 {
		return `{"results":[{"result":` + d[0][0] + `}],"performanceStats":{"matchCount":1}}`
	}
	point := func(_ int, at time.Time, v string) string {
		return fmt.Sprintf(`{"results":[{"average":%s}],"beginTimeSeconds":%d,"endTimeSeconds":%d}`, v, at.Unix(), at.Unix()+60)
	}
	return `{"facets":[` + d.render(minute, metricsFilling, ",", point, metricsWrap(`{"name":"pod","timeSeries":[%s]}`)) + `]}`
}

func metricsStackdriver(d metricsData, minute time.Time) string {
	point := func(_ int, at time.Time, v string) string {
		value := `"doubleValue":` + strings.Replace(v, "null", `"NaN"`, 1)
		if v != "null" && !strings.Contains(v, ".") {
			value = `"int64Value":"` + v + `"`
		}
		return fmt.Sprintf(`{"values":[{%s}],"timeInterval":{"endTime":%q}}`, value, at.Add(time.Minute).UTC().Format(time.RFC3339))
	}
	return `{"timeSeriesData":[` + d.render(minute, "", ",", point, metricsWrap(`{"pointData":[%s]}`)) + `]}`
}

// InfluxDB dates a window by its end, which for the last is the end of the range.
func metricsInflux(d metricsData, minute time.Time) string {
	point := func(i int, at time.Time, v string) string {
		end := at.Add(time.Minute)
		if v == metricsFilling {
			end = at.Add(20 * time.Second)
		}
		return fmt.Sprintf(",_result,%d,%s,%s", i, end.UTC().Format(time.RFC3339), strings.TrimPrefix(v, "null"))
	}
	filling := ""
	if len(d) > 0 && len(d[0]) > 1 {
		filling = metricsFilling
	}
	return d.render(minute, filling, "\r\n", point, metricsWrap(",result,table,_time,_value\r\n%s\r\n")) + "\r\n"
}

func metricsDynatrace(d metricsData, minute time.Time) string {
	point := func(_ int, _ time.Time, v string) string { return v }
	return `{"nextPageKey":null,"result":[{"metricId":"shop","data":[` + d.render(minute, "", ",", point, metricsWrap(`{"values":[%s]}`)) + `]}]}`
}

func metricsSplunk(d metricsData, minute time.Time) string {
	point := func(i int, at time.Time, v string) string {
		return fmt.Sprintf("event: data\ndata: {\ndata:   \"data\": [{\"tsId\": \"AAAA%d\", \"value\": %s}],\ndata:   \"logicalTimestampMs\": %d\ndata: }\n\n",
			i, v, at.Add(time.Minute).UnixMilli())
	}
	return "event: control-message\ndata: {\"event\": \"STREAM_START\"}\n\nevent: metadata\ndata: {\"tsId\": \"AAAA0\"}\n\n" +
		d.render(minute, metricsFilling, "", point, metricsAsIs) + "event: control-message\ndata: {\"event\": \"END_OF_CHANNEL\"}\n\n"
}

// The External Metrics API has only each series' newest value.
func metricsExternal(d metricsData, _ time.Time) string {
	var items []string
	for _, series := range d {
		for age := 1; age <= len(series); age++ {
			if v := series[len(series)-age]; v != "null" {
				items = append(items, `{"metricName":"shop","value":"`+strings.Replace(v, "2.5", "2500m", 1)+`"}`)
				break
			}
		}
	}
	return `{"kind":"ExternalMetricValueList","apiVersion":"external.metrics.k8s.io/v1beta1","items":[` + strings.Join(items, ",") + `]}`
}
