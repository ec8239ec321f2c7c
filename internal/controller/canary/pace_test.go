package canary

import (
	"testing"
	"time"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/release"
)

func saying(message string) v1beta1.CanaryStatus {
	return v1beta1.CanaryStatus{Release: &v1beta1.Release{}, Conditions: []v1beta1.CanaryCondition{{Message: message}}}
}

func TestFreshWritesGetWhatStepsLeave(t *testing.T) {
	now, shared := time.Unix(1000, 0), &reconciler{budgets: newBudgets()}
	stores := func(events ...release.Event) bool {
		p := &pass{reconciler: shared, memory: &memory{}, canary: &v1beta1.Canary{}, stored: saying("stored")}
		decision := release.Decision{Status: saying("fresh"), Changed: true, Events: events}
		p.pace(&decision, now)
		return decision.Changed
	}
	for i := range writeBurst - writeReserve {
		if !stores() {
			t.Fatalf("change %d is drafted within the budget", i)
		}
	}
	for range 100 {
		if now = now.Add(time.Second / 10); !stores(release.Event{}) || stores() {
			t.Fatal("at 10 steps a second, a step is drafted or a fresh status is stored")
		}
	}
	if now = now.Add(time.Minute); !stores() {
		t.Error("a change is drafted after the rush")
	}
}

func TestReleasesThatAreReadyTogetherGetTurnsApart(t *testing.T) {
	now, shared := time.Unix(1000, 0), &reconciler{budgets: newBudgets()}
	var wait time.Duration
	for i := range startBurst + startRate {
		p := &pass{reconciler: shared, memory: &memory{}, canary: &v1beta1.Canary{Status: saying("")}}
		p.bookTurn(&v1beta1.Release{Number: 1}, now.Add(-time.Minute))
		stepping := &v1beta1.Release{Number: 1, Step: 1}
		if waits := p.bookTurn(stepping, now); waits != (i >= startBurst) || p.bookTurn(stepping, now) {
			t.Errorf("release %d waits: %t, or books twice", i, waits)
		}
		wait = p.booked.at.Sub(now).Round(time.Millisecond)
	}
	if wait != time.Second {
		t.Errorf("the last waits %v, want a second", wait)
	}
}

func TestATurnIsNotMissedInTheQueue(t *testing.T) {
	now, status := time.Unix(1000, 0), saying("")
	status.Phase = v1beta1.PhaseProgressing
	m := &memory{booked: startTurn{at: now.Add(time.Second)}}
	for at, want := range map[time.Time]release.Urgency{now: release.Exposed, now.Add(time.Minute): release.Preparing} {
		if got := release.Urgency(m.priorityAt(status, at)); got != want {
			t.Errorf("%s before its turn it has urgency %d, want %d", m.booked.at.Sub(at), got, want)
		}
	}
}
