package lab

import (
	"context"
	"fmt"
	"testing"
	"time"
)

// Patience is how long Eventually waits. It is generous because it only bounds a failure.
const Patience = 2 * time.Minute

// Poll calls check until it returns nil. After the time-out it returns check's last error.
func Poll(ctx context.Context, timeout time.Duration, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	start := time.Now()
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("after %s: %w", time.Since(start).Round(time.Second), err)
		case <-time.After(pause):
		}
	}
}

// Eventually fails the test with check's last error unless check returns nil within Patience.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	Within(t, Patience, check)
}

// Within is Eventually with another time-out.
func Within(t testing.TB, timeout time.Duration, check func() error) {
	t.Helper()
	Must(t, Poll(t.Context(), timeout, check))
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
