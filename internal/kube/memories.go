package kube

import (
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Memories holds what a controller keeps of each object between its reconciles.
// The queue gives a key to one worker at a time, so a T needs no lock. The zero value is ready.
type Memories[T any] struct{ byKey sync.Map }

// Of returns an object's memory, which is blank at first.
func (m *Memories[T]) Of(key client.ObjectKey) *T {
	memory, known := m.byKey.Load(key)
	if !known {
		memory, _ = m.byKey.LoadOrStore(key, new(T))
	}
	return memory.(*T)
}

// Has reports whether an object has a memory.
func (m *Memories[T]) Has(key client.ObjectKey) bool {
	_, known := m.byKey.Load(key)
	return known
}

// Forget drops an object's memory.
func (m *Memories[T]) Forget(key client.ObjectKey) { m.byKey.Delete(key) }
