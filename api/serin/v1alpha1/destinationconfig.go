package v1alpha1

import (
	"fmt"
	"strings"
	"time"
)

// ForPort returns the settings in effect for a port of the policy's Service.
// They are empty for a port without an entry, and for a nil policy.
func (p *DestinationPolicy) ForPort(number int32) DestinationConfig {
	if p == nil || p.Status.Computed == nil {
		return DestinationConfig{}
	}
	for _, port := range p.Status.Ports {
		if port.Port == number {
			return p.Status.Computed.PortConfigs[port.Name]
		}
	}
	return DestinationConfig{}
}

// Fields lists the paths of the settings that are made, such as requestTimeout,
// loadBalancer.policy or loadBalancer.hashPolicies[0].
func (c DestinationConfig) Fields() []string {
	var fields []string
	note := func(isSet bool, path string) {
		if isSet {
			fields = append(fields, path)
		}
	}
	note(c.ConnectTimeout != "", "connectTimeout")
	note(c.RequestTimeout != "", "requestTimeout")
	lb := c.LoadBalancer
	if lb == nil {
		return fields
	}
	note(lb.Policy.Short() != "", "loadBalancer.policy")
	if ring := lb.RingHashConfig; ring != nil {
		note(ring.MinimumRingSize != 0, "loadBalancer.ringHashConfig.minimumRingSize")
		note(ring.MaximumRingSize != 0, "loadBalancer.ringHashConfig.maximumRingSize")
	}
	note(lb.LeastRequestConfig != nil && lb.LeastRequestConfig.ChoiceCount != 0, "loadBalancer.leastRequestConfig.choiceCount")
	for i := range lb.HashPolicies {
		fields = append(fields, fmt.Sprintf("loadBalancer.hashPolicies[%d]", i))
	}
	return fields
}

// Value is the span of time, or 0 when none is set.
func (d Duration) Value() time.Duration {
	value, _ := time.ParseDuration(string(d))
	return value
}

// Short returns the short spelling, which is empty for the proxy's default.
func (a Algorithm) Short() Algorithm { return shorten(a, "LOAD_BALANCER_POLICY_") }

// Short returns the short spelling, which is empty when no field is hashed.
func (f HashField) Short() HashField { return shorten(f, "HASH_POLICY_FIELD_") }

// shorten turns PREFIX_RING_HASH into RingHash.
func shorten[T ~string](value T, prefix string) T {
	rest, isLong := strings.CutPrefix(string(value), prefix)
	if !isLong {
		return value
	}
	var short strings.Builder
	for word := range strings.SplitSeq(rest, "_") {
		if word != "" && word != "UNSPECIFIED" {
			short.WriteString(word[:1] + strings.ToLower(word[1:]))
		}
	}
	return T(short.String())
}
