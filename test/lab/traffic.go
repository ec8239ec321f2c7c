package lab

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/serin-dev/serin/test/lab/load"
)

// Load waits until target first answers, then sends to it until the run is stopped or the test ends.
func Load(t testing.TB, target load.Target) *load.Run {
	t.Helper()
	Must(t, AwaitAnswer(t.Context(), target))
	run, err := load.Start(t.Context(), target)
	Must(t, err)
	t.Cleanup(func() { run.Stop() })
	return run
}

// AwaitAnswer waits until some version of the demo service answers at target.
func AwaitAnswer(ctx context.Context, target load.Target) error {
	return Poll(ctx, Patience, func() error {
		client, err := load.Dial(target)
		if err != nil {
			return err
		}
		defer client.Close()
		// A pod that has gone swallows the connection.
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		if answer := client.Send(ctx); answer.Version == "" {
			return fmt.Errorf("no version answers at %s: %w", target.Address, answer.Err)
		}
		return nil
	})
}

// Sample waits for the answers to n requests sent from now on.
func Sample(t testing.TB, run *load.Run, n int) (report load.Report) {
	t.Helper()
	start := time.Now()
	Eventually(t, func() error {
		if report = run.Report().Since(start); len(report) < n {
			return fmt.Errorf("%d answers, want %d", len(report), n)
		}
		return nil
	})
	return report
}
