package release

import (
	"time"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
)

// CallID identifies a Call. It derives from the status, so a controller that
// restarts asks for the same call again.
type CallID struct {
	// Hook is the type of the hooks to call. The rollout hooks are followed by
	// the metrics.
	Hook    v1beta1.HookType
	Release int32
	// Due is when the call fell due, in Unix microseconds.
	Due int64
}

// Call is work to do outside the reconcile. A Decision repeats it for as long
// as its Result is awaited; one that is no longer listed is cancelled.
type Call struct {
	ID CallID
	// Phase and Revision go into the hooks' payload.
	Phase    v1beta1.Phase
	Revision v1beta1.Revision
	// Since is when the revision first got traffic.
	Since time.Time
}
