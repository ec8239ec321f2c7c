package kube

import (
	"maps"
	"slices"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// tag files an object under what it belongs to. A list that asks for tags reads
// and waits for those objects alone, so its cost does not grow with the namespace.
type tag string

const (
	// tagIndex is the name of the cache's index of tags.
	tagIndex = "serin.dev/tag"
	// RouteMarkPrefix begins the label keys by which a Canary finds its routes.
	RouteMarkPrefix = "routes.serin.dev/"
	// anyPods is the tag of a budget that no single label narrows.
	anyPods tag = "*"
)

func labelTag(key, value string) tag { return tag(key + "=" + value) }

// tagsOf lists an object's tags: its Service, the Canaries that marked it, or
// one label that all the pods of a budget have.
func tagsOf(obj client.Object) (tags []tag) {
	switch obj := obj.(type) {
	case *packed:
		return obj.tags
	case *policyv1.PodDisruptionBudget:
		return []tag{budgetTag(obj)}
	}
	for key, value := range obj.GetLabels() {
		switch {
		case key == discoveryv1.LabelServiceName:
			tags = append(tags, labelTag(key, value))
		case strings.HasPrefix(key, RouteMarkPrefix):
			tags = append(tags, tag(key))
		}
	}
	return tags
}

func budgetTag(budget *policyv1.PodDisruptionBudget) tag {
	if budget.Spec.Selector == nil {
		return anyPods
	}
	// Any of the labels is right. One that names the application is the rarest.
	labels := budget.Spec.Selector.MatchLabels
	keys := slices.Sorted(maps.Keys(labels))
	// The label that marks a primary's pods never changes, so a copy is always found.
	ofPrimary := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !strings.HasSuffix(labels[key], "-primary") })
	for _, key := range slices.Concat(ofPrimary, []string{"app", "name", "app.kubernetes.io/name"}, keys) {
		if value, set := labels[key]; set {
			return labelTag(key, value)
		}
	}
	return anyPods
}

func indexTags(obj client.Object) (values []string) {
	for _, t := range tagsOf(obj) {
		values = append(values, string(t))
	}
	return values
}

// Covering narrows a list of PodDisruptionBudgets to those that may select a pod
// with one of these sets of labels. Others may be listed too.
type Covering []map[string]string

// ApplyToList implements client.ListOption. Only a Session narrows the list.
func (Covering) ApplyToList(*client.ListOptions) {}

// tagsAsked returns tags of which each object of a list has one, or none if the
// list is not narrowed that way.
func tagsAsked(opts []client.ListOption) []tag {
	for _, option := range opts {
		if pods, ok := option.(Covering); ok {
			tags := []tag{anyPods}
			for _, labels := range pods {
				for key, value := range labels {
					tags = append(tags, labelTag(key, value))
				}
			}
			return slices.Compact(slices.Sorted(slices.Values(tags)))
		}
	}
	selector := (&client.ListOptions{}).ApplyOptions(opts).LabelSelector
	if selector == nil {
		return nil
	}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		switch operator := r.Operator(); {
		case r.Key() == discoveryv1.LabelServiceName && operator == selection.Equals:
			return []tag{labelTag(r.Key(), r.ValuesUnsorted()[0])}
		case strings.HasPrefix(r.Key(), RouteMarkPrefix) && operator == selection.Exists:
			return []tag{tag(r.Key())}
		}
	}
	return nil
}
