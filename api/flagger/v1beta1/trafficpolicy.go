package v1beta1

// TrafficPolicy is the traffic policy of an Istio DestinationRule.
type TrafficPolicy struct {
	ConnectionPolicy `json:",inline"`
	// Settings that replace the others on single ports.
	PortLevelSettings []PortTrafficPolicy `json:"portLevelSettings,omitempty"`
}

// PortTrafficPolicy is the traffic policy of one port.
type PortTrafficPolicy struct {
	ConnectionPolicy `json:",inline"`
	// The port that the settings apply to.
	Port *PortSelector `json:"port,omitempty"`
}

// PortSelector picks a Service port.
type PortSelector struct {
	// The port's number.
	Number int32 `json:"number,omitempty"`
}

// ConnectionPolicy says how a proxy connects to a destination.
type ConnectionPolicy struct {
	// Limits on connections and requests.
	ConnectionPool *ConnectionPool `json:"connectionPool,omitempty"`
	// How an endpoint is picked.
	LoadBalancer *LoadBalancer `json:"loadBalancer,omitempty"`
	// When a failing endpoint is set aside.
	OutlierDetection *OutlierDetection `json:"outlierDetection,omitempty"`
	// TLS towards the destination.
	TLS *ClientTLS `json:"tls,omitempty"`
}

// ConnectionPool limits connections and requests.
type ConnectionPool struct {
	// Limits for every connection.
	TCP *TCPPool `json:"tcp,omitempty"`
	// Limits for HTTP and gRPC.
	HTTP *HTTPPool `json:"http,omitempty"`
}

// TCPPool limits connections.
type TCPPool struct {
	// The most connections to the destination.
	MaxConnections int32 `json:"maxConnections,omitempty"`
	// The time limit for connecting.
	ConnectTimeout string `json:"connectTimeout,omitempty"`
}

// HTTPPool limits requests.
type HTTPPool struct {
	// Whether HTTP/1.1 is upgraded to HTTP/2.
	// +kubebuilder:validation:Enum=DEFAULT;DO_NOT_UPGRADE;UPGRADE
	H2UpgradePolicy string `json:"h2UpgradePolicy,omitempty"`
	// The most requests waiting for a connection.
	HTTP1MaxPendingRequests int32 `json:"http1MaxPendingRequests,omitempty"`
	// The most requests in flight.
	HTTP2MaxRequests int32 `json:"http2MaxRequests,omitempty"`
	// The most requests that one connection carries in its life.
	MaxRequestsPerConnection int32 `json:"maxRequestsPerConnection,omitempty"`
	// The most retries in flight.
	MaxRetries int32 `json:"maxRetries,omitempty"`
	// How long an unused connection stays open.
	IdleTimeout string `json:"idleTimeout,omitempty"`
}

// LoadBalancer says how an endpoint is picked.
//
// +kubebuilder:validation:XValidation:rule="has(self.simple) != has(self.consistentHash)",message="set exactly one of simple and consistentHash"
type LoadBalancer struct {
	// A standard algorithm.
	// +kubebuilder:validation:Enum=ROUND_ROBIN;LEAST_CONN;RANDOM;PASSTHROUGH;LEAST_REQUEST
	Simple string `json:"simple,omitempty"`
	// Send like requests to the same endpoint.
	ConsistentHash *ConsistentHash `json:"consistentHash,omitempty"`
	// How long a new endpoint takes to reach its full share, such as 30s.
	WarmupDurationSecs string `json:"warmupDurationSecs,omitempty"`
	// How traffic is spread over regions and zones.
	LocalityLbSetting *LocalityLoadBalancing `json:"localityLbSetting,omitempty"`
}

// ConsistentHash says which part of a request picks its endpoint.
//
// +kubebuilder:validation:XValidation:rule="(has(self.httpHeaderName)?1:0) + (has(self.httpCookie)?1:0) + (has(self.useSourceIp)?1:0) + (has(self.httpQueryParameterName)?1:0) == 1",message="set exactly one of httpHeaderName, httpCookie, useSourceIp and httpQueryParameterName"
type ConsistentHash struct {
	// Hash this header.
	HTTPHeaderName string `json:"httpHeaderName,omitempty"`
	// Hash this cookie.
	HTTPCookie *HashCookie `json:"httpCookie,omitempty"`
	// Hash the caller's address.
	UseSourceIP bool `json:"useSourceIp,omitempty"`
	// Hash this query parameter.
	HTTPQueryParameterName string `json:"httpQueryParameterName,omitempty"`
	// The fewest points on the hash ring.
	MinimumRingSize int64 `json:"minimumRingSize,omitempty"`
}

// HashCookie is a cookie that the proxy sets when a request lacks it.
type HashCookie struct {
	// The cookie's name.
	Name string `json:"name,omitempty"`
	// The cookie's path.
	Path string `json:"path,omitempty"`
	// The cookie's lifetime.
	TTL string `json:"ttl,omitempty"`
}

// LocalityLoadBalancing spreads traffic over regions and zones.
type LocalityLoadBalancing struct {
	// Overrides the mesh's own setting.
	Enabled *bool `json:"enabled,omitempty"`
	// Fixed shares, by the caller's locality.
	Distribute []LocalityShares `json:"distribute,omitempty"`
	// Where traffic goes when a region is unhealthy.
	Failover []LocalityFailover `json:"failover,omitempty"`
}

// LocalityShares splits one locality's traffic.
type LocalityShares struct {
	// The caller's locality.
	From string `json:"from,omitempty"`
	// Percentages, by the destination's locality.
	To map[string]int32 `json:"to,omitempty"`
}

// LocalityFailover names a region's stand-in.
type LocalityFailover struct {
	// The unhealthy region.
	From string `json:"from,omitempty"`
	// The region that takes over.
	To string `json:"to,omitempty"`
}

// OutlierDetection says when a failing endpoint is set aside.
type OutlierDetection struct {
	// Istio's older form of consecutiveGatewayErrors.
	ConsecutiveErrors int32 `json:"consecutiveErrors,omitempty"`
	// How many 5xx replies in a row eject an endpoint. 0 turns this off.
	Consecutive5xxErrors *int32 `json:"consecutive5xxErrors,omitempty"`
	// How many 502, 503 or 504 replies in a row eject an endpoint.
	ConsecutiveGatewayErrors *int32 `json:"consecutiveGatewayErrors,omitempty"`
	// How many failures to connect in a row eject an endpoint.
	ConsecutiveLocalOriginFailures *int32 `json:"consecutiveLocalOriginFailures,omitempty"`
	// Count failures to connect apart from error replies.
	SplitExternalLocalOriginErrors bool `json:"splitExternalLocalOriginErrors,omitempty"`
	// The time between sweeps.
	Interval string `json:"interval,omitempty"`
	// The length of a first ejection.
	BaseEjectionTime string `json:"baseEjectionTime,omitempty"`
	// The largest share of endpoints ejected at once.
	MaxEjectionPercent int32 `json:"maxEjectionPercent,omitempty"`
	// The healthy share below which ejection stops.
	MinHealthPercent int32 `json:"minHealthPercent,omitempty"`
}

// ClientTLS configures TLS towards a destination.
type ClientTLS struct {
	// The kind of TLS.
	// +kubebuilder:validation:Enum=DISABLE;SIMPLE;MUTUAL;ISTIO_MUTUAL
	Mode string `json:"mode,omitempty"`
	// The path of the CA bundle in the proxy.
	CACertificates string `json:"caCertificates,omitempty"`
	// The path of the client certificate in the proxy.
	ClientCertificate string `json:"clientCertificate,omitempty"`
	// The path of the client's key in the proxy.
	PrivateKey string `json:"privateKey,omitempty"`
	// The server name to send.
	SNI string `json:"sni,omitempty"`
	// Names of which the server's certificate must have one.
	SubjectAltNames []string `json:"subjectAltNames,omitempty"`
}
