package v1beta1

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/json"
)

func TestIntervalKeepsFlaggersDefaultAndFloor(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"": time.Minute, "1minute": time.Minute, "1m30s": 90 * time.Second, "500ms": 10 * time.Second, "0s": 10 * time.Second,
	} {
		c := Canary{Spec: CanarySpec{Analysis: CanaryAnalysis{Interval: text}}}
		if got := c.Interval(); got != want {
			t.Errorf("interval %q is %s, want %s", text, got, want)
		}
	}
}

func TestDefaults(t *testing.T) {
	describe := func(c Canary) []any {
		return []any{c.ApexName(), c.PrimaryServiceName(), c.CanaryServiceName(), c.PrimaryName(), c.Threshold(), c.ProgressDeadline(), c.Drain()}
	}
	c := Canary{Spec: CanarySpec{TargetRef: TargetRef{Name: "shop"}}}
	want := []any{"shop", "shop-primary", "shop-canary", "shop-primary", int32(1), 10 * time.Minute, 5 * time.Second}
	if diff := cmp.Diff(want, describe(c)); diff != "" {
		t.Error(diff)
	}
	c.Spec.Service = CanaryService{Name: "web", DrainSeconds: new(int32(0))}
	c.Spec.Analysis.Threshold, c.Spec.ProgressDeadlineSeconds = 3, new(int32(60))
	want = []any{"web", "web-primary", "web-canary", "shop-primary", int32(3), time.Minute, time.Duration(0)}
	if diff := cmp.Diff(want, describe(c)); diff != "" {
		t.Error(diff)
	}
}

func TestOneMalformedSpecDoesNotFailTheList(t *testing.T) {
	var list CanaryList
	err := json.Unmarshal([]byte(`{"items": [
		{"spec": {"analysis": {"stepWeight": 2.5}}, "status": {"phase": "Succeeded"}},
		{"spec": {"service": {"targetPort": 99999999999}}},
		{"spec": {"analysis": {"stepWeight": 10}}}]}`), &list)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"spec.analysis.stepWeight cannot hold number 2.5", "spec.service.targetPort cannot hold number 99999999999"} {
		if got := list.Items[i].Spec.Malformed; !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := list.Items[0].Status.Phase; got != PhaseSucceeded {
		t.Errorf("the malformed Canary's phase is %q", got)
	}
	if got := list.Items[2].Spec; got.Malformed != "" || got.Analysis.StepWeight != 10 {
		t.Errorf("the sound Canary is %+v", got)
	}
}
