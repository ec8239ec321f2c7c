// Package v1beta1 holds the flagger.app/v1beta1 kinds: every field that
// Flagger has, with the same meaning, plus Serin's optional additions.
//
// +kubebuilder:object:generate=true
// +groupName=flagger.app
package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "flagger.app", Version: "v1beta1"}

// CanaryKind identifies a Canary, as in an owner reference.
var CanaryKind = GroupVersion.WithKind("Canary")

// AddToScheme registers this package's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&Canary{}, &CanaryList{},
		&MetricTemplate{}, &MetricTemplateList{},
		&AlertProvider{}, &AlertProviderList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
