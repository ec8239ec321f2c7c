// Package v1alpha1 holds Serin's own kinds, in serin.dev/v1alpha1.
//
// +kubebuilder:object:generate=true
// +groupName=serin.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "serin.dev", Version: "v1alpha1"}

// SchemeBuilder collects the kinds. Each registers itself from its own file.
var SchemeBuilder builder

// AddToScheme registers this package's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, SchemeBuilder.kinds...)
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

// +kubebuilder:object:generate=false
type builder struct{ kinds []runtime.Object }

// Register adds kinds to those that AddToScheme registers.
func (b *builder) Register(kinds ...runtime.Object) { b.kinds = append(b.kinds, kinds...) }
