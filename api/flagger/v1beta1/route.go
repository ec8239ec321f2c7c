package v1beta1

// StringMatch tests a string in one way.
//
// +kubebuilder:validation:MaxProperties=1
type StringMatch struct {
	// The whole value.
	Exact string `json:"exact,omitempty"`
	// The start of the value.
	Prefix string `json:"prefix,omitempty"`
	// The end of the value.
	Suffix string `json:"suffix,omitempty"`
	// An RE2 expression.
	Regex string `json:"regex,omitempty"`
}

// Match picks the requests that go to the canary. All of its conditions must hold.
type Match struct {
	// Conditions on headers, by name.
	Headers map[string]StringMatch `json:"headers,omitempty"`
	// Conditions on query parameters, by name.
	QueryParams map[string]StringMatch `json:"queryParams,omitempty"`
	// Labels that the calling workload must have (Istio).
	SourceLabels map[string]string `json:"sourceLabels,omitempty"`
}

// ServiceMatch picks the requests that a route takes. All of its conditions must hold.
type ServiceMatch struct {
	// A name for the proxy's logs.
	Name string `json:"name,omitempty"`
	// A condition on the path.
	URI *StringMatch `json:"uri,omitempty"`
	// Compare the path without regard to case.
	IgnoreURICase bool `json:"ignoreUriCase,omitempty"`
	// A condition on the scheme.
	Scheme *StringMatch `json:"scheme,omitempty"`
	// A condition on the method.
	Method *StringMatch `json:"method,omitempty"`
	// A condition on the host.
	Authority *StringMatch `json:"authority,omitempty"`
	// Conditions on headers, by name.
	Headers map[string]StringMatch `json:"headers,omitempty"`
	// Conditions on headers that must not hold, by name.
	WithoutHeaders map[string]StringMatch `json:"withoutHeaders,omitempty"`
	// Conditions on query parameters, by name.
	QueryParams map[string]StringMatch `json:"queryParams,omitempty"`
	// The port that the request was sent to.
	Port int32 `json:"port,omitempty"`
	// Labels that the calling workload must have.
	SourceLabels map[string]string `json:"sourceLabels,omitempty"`
	// The calling workload's namespace.
	SourceNamespace string `json:"sourceNamespace,omitempty"`
	// The Istio gateways on which this match applies.
	Gateways []string `json:"gateways,omitempty"`
}

// Rewrite changes a request before it is forwarded.
type Rewrite struct {
	// The new path.
	URI string `json:"uri,omitempty"`
	// The new host.
	Authority string `json:"authority,omitempty"`
	// On Gateway API: ReplaceFullPath, the default, or ReplacePrefixMatch.
	Type string `json:"type,omitempty"`
}

// Retries says when a proxy tries a request again.
type Retries struct {
	// How many more tries a request gets.
	Attempts int32 `json:"attempts,omitempty"`
	// The time limit of each try.
	PerTryTimeout string `json:"perTryTimeout,omitempty"`
	// The failures to try again, separated by commas.
	RetryOn string `json:"retryOn,omitempty"`
}

// Headers holds header edits for both directions.
type Headers struct {
	// Edits to each request.
	Request *HeaderOperations `json:"request,omitempty"`
	// Edits to each response.
	Response *HeaderOperations `json:"response,omitempty"`
}

// HeaderOperations edits the headers of one message.
type HeaderOperations struct {
	// Values to append.
	Add map[string]string `json:"add,omitempty"`
	// Values that replace any present.
	Set map[string]string `json:"set,omitempty"`
	// Headers to drop.
	Remove []string `json:"remove,omitempty"`
}

// RequestMirror copies requests to a backend and discards its replies.
type RequestMirror struct {
	// The backend that gets the copies.
	BackendRef BackendRef `json:"backendRef"`
}

// CorsPolicy says which cross-origin requests browsers may make.
type CorsPolicy struct {
	// Let requests carry credentials.
	AllowCredentials bool `json:"allowCredentials,omitempty"`
	// The request headers allowed.
	AllowHeaders []string `json:"allowHeaders,omitempty"`
	// The methods allowed.
	AllowMethods []string `json:"allowMethods,omitempty"`
	// The origins allowed, spelt out.
	AllowOrigin []string `json:"allowOrigin,omitempty"`
	// The origins allowed, as conditions.
	AllowOrigins []StringMatch `json:"allowOrigins,omitempty"`
	// The response headers that scripts may read.
	ExposeHeaders []string `json:"exposeHeaders,omitempty"`
	// How long a browser may keep a preflight's answer, such as 24h.
	MaxAge string `json:"maxAge,omitempty"`
}
