package v1beta1

// CanaryStatus says where a release stands.
type CanaryStatus struct{}
