package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func init() { SchemeBuilder.Register(&FailoverPolicy{}, &FailoverPolicyList{}) }

// FailoverPolicy sends a port's traffic to another Service while the Service of
// the policy's own name has no ready endpoint for that port.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Accepted,type=string,JSONPath=`.status.conditions[?(@.type=="Accepted")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Accepted")].reason`
// +kubebuilder:printcolumn:name=FailingOver,type=string,JSONPath=`.status.conditions[?(@.type=="FailingOver")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type FailoverPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Where each port's traffic may go.
	Spec FailoverPolicySpec `json:"spec"`
	// The policy as it is applied.
	// +optional
	Status FailoverPolicyStatus `json:"status,omitzero"`
}

// FailoverPolicyList is a list of FailoverPolicies.
//
// +kubebuilder:object:root=true
type FailoverPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []FailoverPolicy `json:"items"`
}

// FailoverPolicySpec says where each port's traffic may go.
//
// +kubebuilder:validation:XValidation:rule="has(self.config) && has(self.config.destinations) && size(self.config.destinations) > 0 || has(self.portConfigs) && self.portConfigs.exists(k, has(self.portConfigs[k].destinations) && size(self.portConfigs[k].destinations) > 0)",message="list at least one destination, in config or in portConfigs"
type FailoverPolicySpec struct {
	// The destinations of each port that has no entry in portConfigs.
	// +kubebuilder:validation:XValidation:rule="!has(self.destinations) || self.destinations.all(d, !has(d.port))",message="a destination in config takes no port, because it serves every port by name: move it to portConfigs"
	Config *FailoverConfig `json:"config,omitempty"`
	// Destinations by port reference. An entry replaces config for its port.
	// +kubebuilder:validation:MaxProperties=64
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.matches('^[+]?[0-9]{1,15}$') ? int(k) >= 1 && int(k) <= 65535 : size(k) <= 15 && k.matches('^[a-zA-Z0-9]+(-[a-zA-Z0-9]+)*$') && k.matches('[a-zA-Z]'))",message="each key must be a Service port from 1 to 65535 or the name of a workload's port"
	PortConfigs map[string]FailoverConfig `json:"portConfigs,omitempty"`
}

// FailoverConfig lists where one port's traffic may go.
type FailoverConfig struct {
	// Tried in order: the first with a ready endpoint gets the traffic.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Destinations []FailoverDestination `json:"destinations,omitempty"`
	// Refused: Kubernetes has no sameness groups.
	// +kubebuilder:validation:XValidation:rule="size(self) == 0",message="samenessGroup is not supported: list the Services in destinations"
	SamenessGroup string `json:"samenessGroup,omitempty"`
	// Refused: destinations are tried in order.
	// +kubebuilder:validation:XValidation:rule="size(self) == 0",message="regions is not supported: list the Services in destinations, nearest first"
	Regions []string `json:"regions,omitempty"`
	// Refused: destinations are tried in order.
	// +kubebuilder:validation:XValidation:rule="self in ['', 'FAILOVER_MODE_UNSPECIFIED']",message="mode is not supported: remove it, and destinations are tried in order"
	Mode string `json:"mode,omitempty"`
}

// FailoverDestination is a port of another Service.
type FailoverDestination struct {
	// The Service.
	Ref ServiceRef `json:"ref"`
	// A port reference into that Service. Defaults to the name of the failing port.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=15
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 && self <= 65535 : self.matches('^[+]?[0-9]+$') ? int(self) >= 1 && int(self) <= 65535 : self.matches('^([a-zA-Z0-9]+(-[a-zA-Z0-9]+)*)?$') && !self.matches('^[-0-9]+$')",message="port must be a Service port from 1 to 65535 or the name of a workload's port"
	Port *intstr.IntOrString `json:"port,omitempty"`
	// Refused: a destination is a Service of this cluster.
	// +kubebuilder:validation:XValidation:rule="size(self) == 0",message="datacenter is not supported: name a Service without a selector whose EndpointSlices hold the remote addresses"
	Datacenter string `json:"datacenter,omitempty"`
}

// ServiceRef names a Service.
type ServiceRef struct {
	// The Service's name.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
	// Defaults to the policy's namespace. Another one needs a ReferenceGrant.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$`
	Namespace string `json:"namespace,omitempty"`
}

// FailoverPolicyStatus is the policy as it is applied.
type FailoverPolicyStatus struct {
	PolicyStatus `json:",inline"`
	// The valid entries, with every default filled in.
	Computed *ComputedFailover `json:"computed,omitempty"`
}

// ComputedFailover is a FailoverPolicy in normal form.
type ComputedFailover struct {
	// Destinations by the name of the workload's port.
	PortConfigs map[string]ComputedFailoverConfig `json:"portConfigs,omitempty"`
}

// ComputedFailoverConfig lists the destinations of one port that exist.
type ComputedFailoverConfig struct {
	// In the order in which they are tried.
	// +listType=atomic
	Destinations []ComputedDestination `json:"destinations"`
}

// ComputedDestination is a port of another Service.
type ComputedDestination struct {
	// The Service.
	Ref ServiceRef `json:"ref"`
	// A port reference into that Service.
	Port string `json:"port"`
}
