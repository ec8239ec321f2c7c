package loadtester

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

const maxTasks = 1000

// runner tracks the running tasks, so that they can be limited and stopped.
type runner struct {
	mu     sync.Mutex
	jobs   map[*job]struct{}
	closed bool
	done   sync.WaitGroup
}

// job is a running task. Only one in the background has a canary and an identity.
type job struct {
	canary, identity string
	cancel           context.CancelFunc
}

var errRunning = errors.New("the task is already running")

func newRunner() *runner { return &runner{jobs: map[*job]struct{}{}} }

// run does the work and returns when it is done.
func (r *runner) run(ctx context.Context, work func(context.Context)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	j := &job{cancel: cancel}
	if err := r.admit(j); err != nil {
		return err
	}
	defer r.release(j)
	work(ctx)
	return nil
}

// start does the work in the background, unless the Canary has the same work running.
func (r *runner) start(canary, identity string, work func(context.Context)) error {
	ctx, cancel := context.WithCancel(context.Background())
	j := &job{canary: canary, identity: identity, cancel: cancel}
	if err := r.admit(j); err != nil {
		cancel()
		if errors.Is(err, errRunning) {
			return nil
		}
		return err
	}
	go func() {
		defer r.release(j)
		work(ctx)
	}()
	return nil
}

func (r *runner) admit(j *job) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for other := range r.jobs {
		if j.identity != "" && j.canary == other.canary && j.identity == other.identity {
			return errRunning
		}
	}
	if r.closed {
		return errors.New("the load tester is shutting down")
	}
	if len(r.jobs) >= maxTasks {
		return fmt.Errorf("%d tasks are running already: add another load tester", maxTasks)
	}
	r.jobs[j] = struct{}{}
	r.done.Add(1)
	return nil
}

func (r *runner) release(j *job) {
	j.cancel()
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.jobs, j)
	r.done.Done()
}

// stop ends a Canary's background work. The same work may start again at once.
func (r *runner) stop(canary string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for j := range r.jobs {
		if j.canary == canary {
			j.cancel()
			j.identity = ""
		}
	}
}

func (r *runner) close() {
	r.mu.Lock()
	r.closed = true
	for j := range r.jobs {
		j.cancel()
	}
	r.mu.Unlock()
	r.done.Wait()
}
