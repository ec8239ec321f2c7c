package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

func init() { SchemeBuilder.Register(&DestinationPolicy{}, &DestinationPolicyList{}) }

// DestinationPolicy tells routers how to call each port of the Service of the
// policy's own name.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Accepted,type=string,JSONPath=`.status.conditions[?(@.type=="Accepted")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Accepted")].reason`
// +kubebuilder:printcolumn:name=Applied,type=string,JSONPath=`.status.conditions[?(@.type=="Applied")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type DestinationPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The settings of each port.
	Spec DestinationPolicySpec `json:"spec"`
	// The policy as it is applied.
	// +optional
	Status DestinationPolicyStatus `json:"status,omitzero"`
}

// DestinationPolicyList is a list of DestinationPolicies.
//
// +kubebuilder:object:root=true
type DestinationPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []DestinationPolicy `json:"items"`
}

// DestinationPolicySpec holds the settings of each port.
type DestinationPolicySpec struct {
	// Settings by port reference.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=64
	PortConfigs map[string]DestinationConfig `json:"portConfigs"`
}

// DestinationConfig says how to call one port. What it omits is the proxy's default.
type DestinationConfig struct {
	// The time limit for connecting to an endpoint.
	ConnectTimeout Duration `json:"connectTimeout,omitempty"`
	// The time limit of a request whose route sets none.
	RequestTimeout Duration `json:"requestTimeout,omitempty"`
	// How an endpoint is picked.
	LoadBalancer *LoadBalancer `json:"loadBalancer,omitempty"`
	// Refused: set trafficDistribution on the Service instead.
	LocalityPrioritization *LocalityPrioritization `json:"localityPrioritization,omitempty"`
}

// Duration is a span of time that is not negative, such as 1.5s or 2m30s.
//
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]+)?(h|m|s|ms)){1,4}$')",message="must be a duration that is not negative, such as 500ms, 1.5s or 2m30s"
type Duration string

// LocalityPrioritization is Consul's preference for near endpoints.
type LocalityPrioritization struct {
	// Only the modes that ask for nothing are accepted.
	// +kubebuilder:validation:XValidation:rule="self in ['LOCALITY_PRIORITIZATION_MODE_UNSPECIFIED', 'LOCALITY_PRIORITIZATION_MODE_NONE']",message="localityPrioritization is not supported: set trafficDistribution on the Service"
	Mode string `json:"mode,omitempty"`
}

// LoadBalancer says how an endpoint is picked.
//
// +kubebuilder:validation:XValidation:rule="!has(self.ringHashConfig) || has(self.policy) && self.policy in ['RingHash', 'LOAD_BALANCER_POLICY_RING_HASH']",message="ringHashConfig needs policy RingHash"
// +kubebuilder:validation:XValidation:rule="!has(self.leastRequestConfig) || has(self.policy) && self.policy in ['LeastRequest', 'LOAD_BALANCER_POLICY_LEAST_REQUEST']",message="leastRequestConfig needs policy LeastRequest"
// +kubebuilder:validation:XValidation:rule="!has(self.hashPolicies) || size(self.hashPolicies) == 0 || has(self.policy) && self.policy in ['RingHash', 'Maglev', 'LOAD_BALANCER_POLICY_RING_HASH', 'LOAD_BALANCER_POLICY_MAGLEV']",message="hashPolicies needs policy RingHash or Maglev"
type LoadBalancer struct {
	// The algorithm, in the short spelling or in Consul's.
	Policy Algorithm `json:"policy,omitempty"`
	// The size of the ring.
	RingHashConfig *RingHashConfig `json:"ringHashConfig,omitempty"`
	// How many endpoints are compared.
	LeastRequestConfig *LeastRequestConfig `json:"leastRequestConfig,omitempty"`
	// The parts of a request that are hashed, in order.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	HashPolicies []HashPolicy `json:"hashPolicies,omitempty"`
}

// Algorithm is a way to pick an endpoint. Compare what Short returns.
//
// +kubebuilder:validation:Enum=Random;RoundRobin;LeastRequest;Maglev;RingHash;LOAD_BALANCER_POLICY_UNSPECIFIED;LOAD_BALANCER_POLICY_RANDOM;LOAD_BALANCER_POLICY_ROUND_ROBIN;LOAD_BALANCER_POLICY_LEAST_REQUEST;LOAD_BALANCER_POLICY_MAGLEV;LOAD_BALANCER_POLICY_RING_HASH
type Algorithm string

// The algorithms, in the short spelling.
const (
	AlgorithmRandom       Algorithm = "Random"
	AlgorithmRoundRobin   Algorithm = "RoundRobin"
	AlgorithmLeastRequest Algorithm = "LeastRequest"
	AlgorithmMaglev       Algorithm = "Maglev"
	AlgorithmRingHash     Algorithm = "RingHash"
)

// RingHashConfig bounds the size of a hash ring.
//
// +kubebuilder:validation:XValidation:rule="!has(self.minimumRingSize) || !has(self.maximumRingSize) || self.maximumRingSize == 0 || self.minimumRingSize <= self.maximumRingSize",message="minimumRingSize must not exceed maximumRingSize"
type RingHashConfig struct {
	// The fewest points on the ring.
	// +kubebuilder:validation:Minimum=0
	MinimumRingSize int64 `json:"minimumRingSize,omitempty"`
	// The most points on the ring.
	// +kubebuilder:validation:Minimum=0
	MaximumRingSize int64 `json:"maximumRingSize,omitempty"`
}

// LeastRequestConfig tunes LeastRequest.
type LeastRequestConfig struct {
	// How many random endpoints are compared.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	ChoiceCount int32 `json:"choiceCount,omitempty"`
}

// HashPolicy is one part of a request to hash.
//
// +kubebuilder:validation:XValidation:rule="(has(self.field) && self.field != 'HASH_POLICY_FIELD_UNSPECIFIED') == has(self.fieldValue)",message="set field and fieldValue together"
// +kubebuilder:validation:XValidation:rule="!(has(self.sourceIp) && self.sourceIp && has(self.fieldValue))",message="sourceIp excludes field and fieldValue: give each its own entry"
// +kubebuilder:validation:XValidation:rule="!has(self.cookieConfig) || has(self.field) && self.field in ['Cookie', 'HASH_POLICY_FIELD_COOKIE']",message="cookieConfig needs field Cookie"
type HashPolicy struct {
	// The kind of thing to hash, in the short spelling or in Consul's.
	Field HashField `json:"field,omitempty"`
	// The name of the header, cookie or query parameter.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	FieldValue string `json:"fieldValue,omitempty"`
	// Hash the caller's address.
	SourceIP bool `json:"sourceIp,omitempty"`
	// Have the proxy set the cookie when a request lacks it.
	CookieConfig *CookieConfig `json:"cookieConfig,omitempty"`
	// Ignore the later entries once this one yields a hash.
	Terminal bool `json:"terminal,omitempty"`
}

// HashField is a part of a request. Compare what Short returns.
//
// +kubebuilder:validation:Enum=Header;Cookie;QueryParameter;HASH_POLICY_FIELD_UNSPECIFIED;HASH_POLICY_FIELD_HEADER;HASH_POLICY_FIELD_COOKIE;HASH_POLICY_FIELD_QUERY_PARAMETER
type HashField string

// The parts of a request, in the short spelling.
const (
	HashHeader         HashField = "Header"
	HashCookie         HashField = "Cookie"
	HashQueryParameter HashField = "QueryParameter"
)

// CookieConfig describes a cookie that the proxy sets.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.session) && self.session && has(self.ttl) && self.ttl.matches('[1-9]'))",message="a session cookie has no ttl: remove one of the two"
type CookieConfig struct {
	// Let the cookie end with the browser's session.
	Session bool `json:"session,omitempty"`
	// The cookie's lifetime.
	TTL Duration `json:"ttl,omitempty"`
	// The cookie's path.
	// +kubebuilder:validation:MaxLength=1024
	Path string `json:"path,omitempty"`
}

// DestinationPolicyStatus is the policy as it is applied.
type DestinationPolicyStatus struct {
	PolicyStatus `json:",inline"`
	// The valid entries.
	Computed *ComputedDestinationPolicy `json:"computed,omitempty"`
}

// ComputedDestinationPolicy is a DestinationPolicy in normal form.
type ComputedDestinationPolicy struct {
	// Settings by the name of the workload's port.
	// +kubebuilder:validation:MaxProperties=64
	PortConfigs map[string]DestinationConfig `json:"portConfigs,omitempty"`
}
