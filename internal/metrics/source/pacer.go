package source

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	attempts   = 3
	firstPause = 250 * time.Millisecond
	// A longer wait is not sat out: the caller hears of it, and asks again later.
	longestPause = 2 * time.Second
	firstRest    = 5 * time.Second
	longestRest  = 2 * time.Minute
	// No server may close its door for longer than this.
	longestRetryAfter = time.Hour
)

// Pacer backs off from busy sources. The zero value is ready, and safe for concurrent use.
type Pacer struct {
	mu    sync.Mutex
	rests map[digest]respite
}

// digest stands for an account, whose name may be long and is kept for an hour.
type digest [sha256.Size]byte

// respite is a time in which an account is left alone.
type respite struct {
	until  time.Time
	length time.Duration
	cause  error
}

// Do runs call, and tries a BusyError again after a short pause. After a
// Retry-After or repeated 429s, calls for that account fail without being made
// until the time is up. A plain 5xx may be the fault of one query, so it
// holds up no other.
func (p *Pacer) Do(ctx context.Context, account string, call func() error) error {
	key := digest(sha256.Sum256([]byte(account)))
	if err := p.resting(key); err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		err := call()
		busy, ok := errors.AsType[*BusyError](err)
		if !ok {
			return err
		}
		pause := firstPause << (attempt - 1)
		pause = max(pause+rand.N(pause/2), busy.RetryAfter)
		if attempt == attempts || pause > longestPause {
			p.rest(key, busy)
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

func (p *Pacer) resting(account digest) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r := p.rests[account]; time.Now().Before(r.until) {
		return fmt.Errorf("backing off until %s after %w", r.until.UTC().Format(time.TimeOnly+" MST"), r.cause)
	}
	return nil
}

func (p *Pacer) rest(account digest, busy *BusyError) {
	if !busy.Throttled && busy.RetryAfter == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.rests, func(_ digest, r respite) bool { return time.Since(r.until) > longestRest })
	length := min(busy.RetryAfter, longestRetryAfter)
	if length == 0 {
		length = min(max(firstRest, 2*p.rests[account].length), longestRest)
	}
	if p.rests == nil {
		p.rests = map[digest]respite{}
	}
	p.rests[account] = respite{until: time.Now().Add(length), length: length, cause: busy}
}
