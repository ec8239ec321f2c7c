package alert

import (
	"context"
	"sync"
)

// maxQueued is how many messages may wait for one destination.
const maxQueued = 1000

// queues runs jobs in order for each key, and the keys side by side. A key
// with nothing to do holds no goroutine and no memory.
type queues struct {
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu      sync.Mutex
	waiting map[string][]func(context.Context)
	closed  bool
}

func newQueues() *queues {
	ctx, cancel := context.WithCancel(context.Background())
	return &queues{ctx: ctx, cancel: cancel, waiting: map[string][]func(context.Context){}}
}

// add reports whether a job was lost. A full queue loses its oldest, because
// the newest message is the one that says how a release ended.
func (q *queues) add(key string, job func(context.Context)) (lost bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return true
	}
	jobs, running := q.waiting[key]
	if lost = len(jobs) == maxQueued; lost {
		jobs = jobs[1:]
	}
	q.waiting[key] = append(jobs, job)
	if !running {
		q.workers.Go(func() {
			for job := q.next(key); job != nil; job = q.next(key) {
				job(q.ctx)
			}
		})
	}
	return lost
}

func (q *queues) next(key string) func(context.Context) {
	q.mu.Lock()
	defer q.mu.Unlock()
	jobs := q.waiting[key]
	if len(jobs) == 0 || q.ctx.Err() != nil {
		delete(q.waiting, key)
		return nil
	}
	q.waiting[key] = jobs[1:]
	return jobs[0]
}

// close lets the queued jobs finish until ctx ends, and then abandons them.
func (q *queues) close(ctx context.Context) {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	defer q.cancel()
	defer context.AfterFunc(ctx, q.cancel)()
	q.workers.Wait()
}
