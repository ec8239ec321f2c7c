package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The conditions of the per-port policies.
const (
	// PolicyAccepted is false when any entry has a fault. The other entries still work.
	PolicyAccepted = "Accepted"
	// PolicyFailingOver is true while a port is served by a destination.
	PolicyFailingOver = "FailingOver"
	// PolicyApplied is true when every router of the Service applies every field.
	PolicyApplied = "Applied"
)

// The reasons of the Accepted condition. All but the last are Consul's.
const (
	ReasonOk                         = "Ok"
	ReasonMissingService             = "MissingService"
	ReasonUnknownPort                = "UnknownPort"
	ReasonConflictDestinationPort    = "ConflictDestinationPort"
	ReasonMissingDestinationService  = "MissingDestinationService"
	ReasonUnknownDestinationPort     = "UnknownDestinationPort"
	ReasonDestinationServiceNotFound = "DestinationServiceNotFound"
	ReasonRefNotPermitted            = "RefNotPermitted"
)

// PolicyStatus is the part of the status that the per-port policies share.
type PolicyStatus struct {
	// The generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// The names that the Services' ports last had. They stand while no workload declares the port.
	// +listType=atomic
	Ports []NamedPort `json:"ports,omitempty"`
	// What is wrong, and what is in effect.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// NamedPort ties a Service's port to the name of its workload's port.
type NamedPort struct {
	// A destination Service, as namespace/name. Absent for the policy's own.
	Service string `json:"service,omitempty"`
	// The Service's port.
	Port int32 `json:"port"`
	// The Service's targetPort when the name was found.
	TargetPort string `json:"targetPort"`
	// The name of the workload's port.
	Name string `json:"name"`
}
