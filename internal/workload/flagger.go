package workload

import (
	"hash/fnv"
	"slices"
	"strconv"

	"github.com/davecgh/go-spew/spew"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
)

// flaggerHash is what Flagger keeps in lastAppliedSpec. It depends on the
// layout of Go types, so it serves the way back to Flagger and is no identity.
func flaggerHash(value any) string {
	sum := fnv.New32a()
	layout := spew.ConfigState{Indent: " ", SortKeys: true, SpewKeys: true, DisableMethods: true}
	_, _ = layout.Fprintf(sum, "%#v", value)
	return rand.SafeEncodeString(strconv.FormatUint(uint64(sum.Sum32()), 10))
}

func templateHash(template corev1.PodTemplateSpec, daemonSet bool) string {
	if daemonSet && template.Spec.NodeSelector == nil {
		template.Spec.NodeSelector = map[string]string{}
	}
	return flaggerHash(template)
}

func checksums(configs []config) map[string]string {
	sums := map[string]string{}
	for _, c := range configs {
		sums[c.key()] = c.checksum()
	}
	return sums
}

// flaggerTemplate is the primary's template that Flagger makes of r, apart from its marker.
func (p *pods) flaggerTemplate(r *revision) object {
	template := r.relabelled()
	copies := map[configRef]string{}
	for _, c := range r.Configs {
		copies[c.configRef] = c.Name + primarySuffix
	}
	renameReferences(template, copies)
	p.renameAsFlagger(template, p.canary.Spec.TargetRef.Name, p.canary.PrimaryName())
	return template
}

// renameAsFlagger rewrites placement rules as Flagger does: in Deployments
// only, under any selector label, and by the workload's name.
func (p *pods) renameAsFlagger(template object, from, to string) {
	if p.isDaemonSet() {
		return
	}
	for _, selector := range repellingSelectors(template) {
		for key, value := range at(selector, "matchLabels") {
			if value == from && slices.Contains(p.SelectorLabels, key) {
				at(selector, "matchLabels")[key] = to
			}
		}
		for _, expression := range each(selector, "matchExpressions") {
			values, _ := expression["values"].([]any)
			if i := slices.Index(values, any(from)); i >= 0 && slices.Contains(p.SelectorLabels, text(expression, "key")) {
				values[i] = to
			}
		}
	}
}
