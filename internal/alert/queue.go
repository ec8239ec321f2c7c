package alert

import (
	"context"
	"slices"
	"sync"
)

// maxQueued is how many messages of one namespace may wait for one destination.
const maxQueued = 1000

type job func(context.Context)

// queues runs the jobs of each destination one at a time, and the destinations
// side by side. One with nothing to do holds no goroutine and no memory.
type queues struct {
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu sync.Mutex
	// waiting has each destination's lanes, in the order of their turns.
	waiting map[string][]*lane
	closed  bool
}

// lane is one namespace's jobs for a destination, in order. Lanes take turns,
// so a flood from one namespace neither drops nor holds back another's messages.
type lane struct {
	namespace string
	jobs      []job
}

func newQueues() *queues {
	ctx, cancel := context.WithCancel(context.Background())
	return &queues{ctx: ctx, cancel: cancel, waiting: map[string][]*lane{}}
}

// add reports whether a job was lost. A full lane loses its oldest, because
// the newest message is the one that says how a release ended.
func (q *queues) add(destination, namespace string, next job) (lost bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return true
	}
	lanes, running := q.waiting[destination]
	at := slices.IndexFunc(lanes, func(l *lane) bool { return l.namespace == namespace })
	if at < 0 {
		at, lanes = len(lanes), append(lanes, &lane{namespace: namespace})
	}
	own := lanes[at]
	if lost = len(own.jobs) == maxQueued; lost {
		own.jobs = own.jobs[1:]
	}
	own.jobs, q.waiting[destination] = append(own.jobs, next), lanes
	if !running {
		q.workers.Go(func() {
			for run := q.next(destination); run != nil; run = q.next(destination) {
				run(q.ctx)
			}
		})
	}
	return lost
}

func (q *queues) next(destination string) job {
	q.mu.Lock()
	defer q.mu.Unlock()
	lanes := q.waiting[destination]
	if len(lanes) == 0 || q.ctx.Err() != nil {
		delete(q.waiting, destination)
		return nil
	}
	turn, rest := lanes[0], lanes[1:]
	first := turn.jobs[0]
	if turn.jobs = turn.jobs[1:]; len(turn.jobs) > 0 {
		rest = append(rest, turn)
	}
	q.waiting[destination] = rest
	return first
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
