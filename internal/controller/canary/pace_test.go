package canary

import (
	"fmt"
	"testing"
	"time"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/release"
)

func saying(message string) v1beta1.CanaryStatus {
	return v1beta1.CanaryStatus{Release: &v1beta1.Release{}, Conditions: []v1beta1.CanaryCondition{{Message: message}}}
}

func TestADraftIsCarriedOnAndStoredInTime(t *testing.T) {
	now, stored := time.Unix(1000, 0), saying("stored")
	p := &pass{reconciler: &reconciler{budgets: newBudgets()}, memory: &memory{}}
	// reconcile returns the status that the pass started from, and its Decision once paced.
	reconcile := func(next v1beta1.CanaryStatus) (string, release.Decision) {
		p.canary = &v1beta1.Canary{Status: stored}
		p.resumeDraft()
		from := p.canary.Status.Conditions[0].Message
		decision := release.Decision{Status: next, Changed: next.Conditions[0].Message != from}
		p.pace(&decision, now)
		decision.Wake = p.nextLook(decision.Wake, now)
		return from, decision
	}
	for i := range freshBurst {
		if _, decision := reconcile(saying(fmt.Sprint(i))); !decision.Changed {
			t.Fatalf("change %d is drafted within the budget", i)
		}
	}
	if _, decision := reconcile(saying("draft")); decision.Changed || decision.Wake.IsZero() {
		t.Errorf("past the budget, a change is stored (%t) or never offered again (%v)", decision.Changed, decision.Wake)
	}
	if from, decision := reconcile(saying("draft")); from != "draft" || decision.Changed {
		t.Errorf("the next pass starts from %q and stores: %t, want the draft and false", from, decision.Changed)
	}

	now = now.Add(draftLife)
	p.budgets.writes.AllowN(now, freshBurst)
	if _, decision := reconcile(saying("draft")); !decision.Changed {
		t.Error("a draft outlives its life")
	}
	stored = saying("another replica's")
	if from, _ := reconcile(stored); from != "another replica's" {
		t.Errorf("after another's write the pass starts from %q", from)
	}
}

func TestReleasesThatBeginTogetherGetTurnsApart(t *testing.T) {
	now, shared := time.Unix(1000, 0), &reconciler{budgets: newBudgets()}
	var waits []time.Duration
	for range startBurst + startRate {
		p := &pass{reconciler: shared, memory: &memory{}, canary: &v1beta1.Canary{Status: saying("")}}
		if adoption := p.turn(now); !adoption.IsZero() {
			t.Fatalf("an adoption has a turn, at %v", adoption)
		}
		p.canary.Status.Release.Number = 1
		p.turn(now)
		waits = append(waits, p.turn(now).Sub(now).Round(time.Millisecond))
	}
	if waits[startBurst-1] != 0 || waits[len(waits)-1] != time.Second {
		t.Errorf("the waits are %v, want none within the burst and a second for the last", waits)
	}
}
