package release

import (
	"cmp"
	"time"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/problem"
)

// Spec is a Canary's spec with its defaults filled in and its strategy
// compiled to steps.
type Spec struct {
	Generation int64
	// Workload is the target's kind and name.
	Workload string

	Plan
	// Rest is the traffic between releases.
	Rest v1beta1.Traffic
	// ReturnStep is how many points go back to a promoted primary each
	// interval. Zero is all at once.
	ReturnStep int32
	// Splits is set when the router can give the canary all traffic.
	Splits   bool
	Affinity *v1beta1.SessionAffinity
	// Sticky is set when cookies may be keeping clients on one version.
	Sticky bool

	Checks    []Check
	Hooks     map[v1beta1.HookType]bool
	Threshold int32
	OnNoData  v1beta1.NoDataPolicy
	OnFailure v1beta1.FailurePolicy
	Judging   Judging

	Interval, Deadline, Drain time.Duration
	// PrimaryReady is the percentage of the primary's pods that must be available.
	PrimaryReady int32

	// OverLimit is set for a spec that is too large for its hooks and checks to be run.
	OverLimit bool

	SkipAnalysis, Suspend, Revert, Deleting bool
}

// Compile turns a Canary into a Spec for a router with these abilities. With a
// problem it still returns a Spec that can end a release in flight.
func Compile(canary *v1beta1.Canary, can Abilities) (Spec, error) {
	analysis := canary.Spec.Analysis
	spec := Spec{
		Generation: canary.Generation,
		Workload:   canary.Spec.TargetRef.Kind + "/" + canary.Spec.TargetRef.Name,
		ReturnStep: max(analysis.StepWeightPromotion, 0),
		Splits:     can.Weights,
		Affinity:   analysis.SessionAffinity,
		Hooks:      map[v1beta1.HookType]bool{},
		Threshold:  canary.Threshold(),
		OnNoData:   analysis.OnNoData,
		OnFailure:  analysis.OnFailure,
		Judging:    compileJudging(canary),
		Interval:   canary.Interval(), Deadline: canary.ProgressDeadline(), Drain: canary.Drain(),
		PrimaryReady: 100,
		SkipAnalysis: canary.Spec.SkipAnalysis,
		Suspend:      canary.Spec.Suspend,
		Revert:       canary.Spec.RevertOnDeletion,
		Deleting:     canary.DeletionTimestamp != nil,
	}
	if threshold := analysis.PrimaryReadyThreshold; threshold != nil {
		spec.PrimaryReady = min(max(*threshold, 0), 100)
	}
	// A router that could not be asked has no abilities, and may still serve the cookies.
	spec.Sticky = spec.Affinity != nil && (can.Affinity || can == Abilities{})
	if can.Match {
		spec.Rest.Match = analysis.Match
	}
	for _, hook := range analysis.Webhooks {
		spec.Hooks[hook.Type] = true
	}
	spec.Hooks[v1beta1.HookRollout] = len(canary.Hooks(v1beta1.HookRollout)) > 0
	for _, metric := range analysis.Metrics {
		spec.Checks = append(spec.Checks, compileCheck(metric))
	}

	var overLimit error
	if err := canary.Spec.CheckLimits(); err != nil {
		spec.OverLimit, overLimit = true, problem.New(problem.InvalidSpec, "%v", err)
	}
	plan, err := compilePlan(analysis, can, spec.Interval)
	if err != nil && !spec.SkipAnalysis {
		return spec, cmp.Or(overLimit, err)
	}
	spec.Plan = plan
	if plan.ByReplicas {
		spec.ReturnStep = 0
	}
	return spec, cmp.Or(overLimit, validate(analysis, can), spec.validateJudging())
}

func validate(analysis v1beta1.CanaryAnalysis, can Abilities) error {
	if affinity := analysis.SessionAffinity; affinity != nil {
		if !can.Affinity {
			return unsupported(can, "analysis.sessionAffinity", "keep a client on one version")
		}
		if affinity.CookieName == affinity.PrimaryCookieName {
			return problem.New(problem.InvalidSpec,
				"analysis.sessionAffinity: cookieName and primaryCookieName are both %q; rename one", affinity.CookieName)
		}
	}
	for i, metric := range analysis.Metrics {
		if err := validateMetric(i, metric); err != nil {
			return err
		}
	}
	return nil
}

func validateMetric(i int, metric v1beta1.Metric) error {
	builtIn := metric.Name == v1beta1.MetricSuccessRate || metric.Name == v1beta1.MetricDuration
	if !builtIn && metric.Query == "" && metric.TemplateRef == nil {
		return problem.New(problem.InvalidSpec, "analysis.metrics[%d]: %q is not built in; give it a templateRef, or use %s or %s",
			i, metric.Name, v1beta1.MetricSuccessRate, v1beta1.MetricDuration)
	}
	if check := compileCheck(metric); check.Min > check.Max {
		return problem.New(problem.InvalidSpec,
			"analysis.metrics[%d].thresholdRange: min %v is above max %v, so no value passes; swap them", i, check.Min, check.Max)
	}
	return nil
}

func unsupported(can Abilities, field, feature string) error {
	who := can.Lacks
	if who == "" {
		who = "this provider"
	}
	return problem.New(problem.Unsupported, "%s: %s cannot %s; remove the field or use a provider that can", field, who, feature)
}
