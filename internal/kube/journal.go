package kube

import (
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// journalAge is longer than an informer can trail without listing afresh.
const journalAge = 10 * time.Minute

// form is one informer: a kind, as typed objects, unstructured or metadata.
// Each form of a kind catches up in its own time.
type form struct {
	kind   schema.GroupVersionKind
	goType reflect.Type
}

func formOf(obj client.Object) form { return form{KindOf(obj), reflect.TypeOf(obj)} }

// write is a write of ours that the cache may not show yet.
type write struct {
	version string
	deleted types.UID
}

// shownBy reports whether cached, nil for an absent object, includes the write.
func (w write) shownBy(cached client.Object) bool {
	if w.deleted != "" {
		return cached == nil || cached.GetUID() != w.deleted || cached.GetDeletionTimestamp() != nil
	}
	if cached == nil {
		return false
	}
	order, err := resourceversion.CompareResourceVersion(cached.GetResourceVersion(), w.version)
	return err == nil && order >= 0
}

type entry struct {
	write
	at    time.Time
	shown []form
}

// journal holds Serin's recent writes.
type journal struct {
	mu      sync.Mutex
	entries map[schema.GroupKind]map[client.ObjectKey]*entry
	swept   time.Time
}

func (j *journal) add(at ref, last write) {
	j.mu.Lock()
	defer j.mu.Unlock()
	now := time.Now()
	if now.Sub(j.swept) > journalAge {
		for _, entries := range j.entries {
			maps.DeleteFunc(entries, func(_ client.ObjectKey, e *entry) bool { return now.Sub(e.at) > journalAge })
		}
		j.swept = now
	}
	if j.entries == nil {
		j.entries = map[schema.GroupKind]map[client.ObjectKey]*entry{}
	}
	if j.entries[at.kind] == nil {
		j.entries[at.kind] = map[client.ObjectKey]*entry{}
	}
	j.entries[at.kind][at.ObjectKey] = &entry{write: last, at: now}
}

// unseen lists the objects of a namespace, or of all, whose last write an
// informer is not known to show.
func (j *journal) unseen(from form, namespace string) []client.ObjectKey {
	j.mu.Lock()
	defer j.mu.Unlock()
	var keys []client.ObjectKey
	for key, e := range j.entries[from.kind.GroupKind()] {
		if (namespace == "" || namespace == key.Namespace) && !slices.Contains(e.shown, from) {
			keys = append(keys, key)
		}
	}
	return keys
}

// caughtUp reports whether what an informer gave includes the last write.
func (j *journal) caughtUp(from form, key client.ObjectKey, cached client.Object) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	e := j.entries[from.kind.GroupKind()][key]
	if e == nil {
		return true
	}
	known, shown := slices.Contains(e.shown, from), e.shownBy(cached)
	if shown && !known {
		e.shown = append(e.shown, from)
	}
	// Another reader may have seen the write since this one read the cache.
	return shown || known && cached == nil
}
