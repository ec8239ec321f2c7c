//go:build bench

package bench

import (
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/serin-dev/serin/test/lab"
)

// board holds a word on the state of each object, and when a watch first showed it.
type board struct {
	rig    *rig
	mu     sync.Mutex
	states map[string]state
}

type state struct {
	word  string
	since time.Time
}

func (r *rig) newBoard(resource schema.GroupVersionResource, describe func(*unstructured.Unstructured) string) *board {
	b := &board{rig: r, states: map[string]state{}}
	r.follow(resource, func(obj *unstructured.Unstructured) {
		next := state{describe(obj), time.Now()}
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.states[obj.GetName()].word != next.word {
			b.states[obj.GetName()] = next
		}
	})
	return b
}

// await waits until n objects are in a state, and returns when the last one came to it.
func (b *board) await(n int, word string) (last time.Time) {
	lab.Within(b.rig, patience, func() error {
		b.mu.Lock()
		defer b.mu.Unlock()
		count := 0
		for _, s := range b.states {
			if s.word == word {
				if count++; s.since.After(last) {
					last = s.since
				}
			}
		}
		if count < n {
			return fmt.Errorf("%d of %d are %s", count, n, word)
		}
		return nil
	})
	return last
}

// awaitOne returns when an object came to a state.
func (b *board) awaitOne(name, word string) (since time.Time) {
	lab.Within(b.rig, patience, func() error {
		b.mu.Lock()
		defer b.mu.Unlock()
		if since = b.states[name].since; b.states[name].word != word {
			return fmt.Errorf("%s is %s, not %s", name, b.states[name].word, word)
		}
		return nil
	})
	return since
}
