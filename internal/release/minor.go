package release

import (
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
)

// isMinor reports whether after differs from before only in what the next
// Decision would work out again: wording, the start of a wait, and the judge's
// counts under an unchanged verdict, whose frames are kept until they are stored.
func isMinor(before, after v1beta1.CanaryStatus) bool {
	if before.Release == nil || after.Release == nil || len(before.Conditions) != len(after.Conditions) {
		return false
	}
	after = *after.DeepCopy()
	after.LastTransitionTime = before.LastTransitionTime
	for i := range after.Conditions {
		after.Conditions[i].Message = before.Conditions[i].Message
	}
	if before.Release.WaitingSince == nil {
		after.Release.WaitingSince = nil
	}
	if was, is := before.Judge, after.Judge; was != nil && is != nil {
		is.Message, is.StepWindows, is.Cursor = was.Message, was.StepWindows, was.Cursor
		is.Fuse, is.Checks, is.Recent = was.Fuse, was.Checks, was.Recent
	}
	return equality.Semantic.DeepEqual(&before, &after)
}
