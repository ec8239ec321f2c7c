package check

import (
	"strings"
	"testing"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
)

func TestRender(t *testing.T) {
	c := &v1beta1.Canary{}
	c.Name, c.Namespace, c.Spec.TargetRef.Name, c.Spec.Service.Name = "release", "store", "shop", "front"
	c.Spec.IngressRef = &v1beta1.IngressRef{Name: "public"}
	m := v1beta1.Metric{TemplateVariables: map[string]string{"a": "1", "b": `"2"`}}
	for text, want := range map[string]string{
		"{{ name }} {{ namespace }} {{ target }} {{ service }} {{ ingress }} {{ route }} {{ interval }}": "release store shop front public shop 1m",
		`{{ variables.b }} {{ printf "%s-%03d" target 7 }} {{ urlquery "a=b" }}`:                         `"2" shop-007 a%3Db`,
		`{{ range $k, $v := variables }}{{ if eq $k "a" }}{{ $k }}={{ $v }}{{ end }}{{ end }}`:           "a=1",
	} {
		if got, err := Render(text, c, m); got != want || err != nil {
			t.Errorf("%s gave %q and %v, want %q", text, got, err, want)
		}
	}
	doubling := func(call string) string { return `{{ $a := name }}` + strings.Repeat(`{{ $a = `+call+` }}`, 60) + "x" }
	for text, want := range map[string]string{
		"{{ variables.c }}":                 `no entry for key "c"`,
		"{{ tagret }}":                      "not defined",
		"{{/* nothing */}}":                 "empty",
		"{{ range 99999999999 }}{{ end }}x": "range over variables only",
		"{{ range variables }}{{ with 1 }}{{ range variables }}{{ end }}{{ end }}{{ end }}": "not inside another",
		`{{ define "a" }}{{ template "a" }}{{ end }}{{ if 1 }}{{ template "a" }}{{ end }}`:  "another template",
		`{{ printf "%999999s" "" | len }}`:                                                  "longer than",
		strings.Repeat(`{{ printf "%999s" "" }}`, 70) + "x":                                 "longer than",
		doubling("print $a $a"):            "longer than",
		doubling(`printf "%[1]s%[1]s" $a`): "longer than",
	} {
		if _, err := Render(text, c, m); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s gave %v, want %q", text, err, want)
		}
	}
}
