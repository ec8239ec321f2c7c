package kube

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/serin-dev/serin/internal/problem"
)

// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=list;watch

var crdKind = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}

const (
	// discoveryLag is how long discovery may trail a CRD's last change.
	discoveryLag = 2 * time.Second
	syncTimeout  = time.Minute
)

// Tracker wakes a reconciler when anything that it last read changes, appears
// or goes away. Give it to one controller with WatchesRawSource.
type Tracker struct {
	cluster *Cluster

	watchMu sync.Mutex
	watched map[form]bool

	mu      sync.Mutex
	queue   workqueue.TypedRateLimitingInterface[reconcile.Request]
	readers map[ref]map[client.ObjectKey]labels.Selector
	reads   map[client.ObjectKey][]ref
}

// NewTracker returns a Tracker on the cluster.
func (c *Cluster) NewTracker() *Tracker {
	return &Tracker{
		cluster: c, watched: map[form]bool{},
		readers: map[ref]map[client.ObjectKey]labels.Selector{}, reads: map[client.ObjectKey][]ref{},
	}
}

// Start implements source.Source.
func (t *Tracker) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.queue = queue
	return nil
}

// Wake asks for a reconcile of owner.
func (t *Tracker) Wake(owner client.ObjectKey) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queue != nil {
		t.queue.Add(reconcile.Request{NamespacedName: owner})
	}
}

func (t *Tracker) note(owner client.ObjectKey, at ref, selector labels.Selector) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.readers[at] == nil {
		t.readers[at] = map[client.ObjectKey]labels.Selector{}
	}
	if _, known := t.readers[at][owner]; !known {
		t.reads[owner] = append(t.reads[owner], at)
	}
	t.readers[at][owner] = selector
}

// keepOnly stops waking owner for anything but its latest reads.
func (t *Tracker) keepOnly(owner client.ObjectKey, latest map[ref]labels.Selector) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var kept []ref
	for _, at := range t.reads[owner] {
		if _, read := latest[at]; read {
			kept = append(kept, at)
			continue
		}
		delete(t.readers[at], owner)
		if len(t.readers[at]) == 0 {
			delete(t.readers, at)
			t.cluster.release(at)
		}
	}
	t.reads[owner] = kept
	if len(kept) == 0 {
		delete(t.reads, owner)
	}
}

// changed wakes the readers of an object, and of the lists that hold it.
func (t *Tracker) changed(kind schema.GroupKind, obj client.Object) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queue == nil {
		return
	}
	for _, key := range []client.ObjectKey{client.ObjectKeyFromObject(obj), {Namespace: obj.GetNamespace()}, {}} {
		for owner, selector := range t.readers[ref{kind, key}] {
			if selector != nil && !selector.Matches(labels.Set(obj.GetLabels())) {
				continue
			}
			request := reconcile.Request{NamespacedName: owner}
			t.queue.Add(request)
			if kind == crdKind.GroupKind() {
				time.AfterFunc(discoveryLag, func() { t.Wake(owner) })
			}
		}
	}
}

// watch starts the informer for obj's form, once, and waits for it to fill.
func (t *Tracker) watch(ctx context.Context, obj client.Object) error {
	if err := t.subscribe(ctx, obj); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	_, err := t.cluster.cache.GetInformer(ctx, obj)
	return err
}

func (t *Tracker) subscribe(ctx context.Context, obj client.Object) error {
	kind := KindOf(obj)
	t.watchMu.Lock()
	defer t.watchMu.Unlock()
	if t.watched[formOf(obj)] {
		return nil
	}
	// An informer that may not list would wait for ever instead of failing.
	probe := &metav1.PartialObjectMetadataList{}
	probe.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := t.cluster.Live.List(ctx, probe, client.Limit(1), client.InNamespace(t.cluster.namespace)); err != nil {
		return err
	}
	informer, err := t.cluster.cache.GetInformer(ctx, obj, cache.BlockUntilSynced(false))
	if err != nil {
		return err
	}
	if _, err := informer.AddEventHandler(t.handler(formOf(obj))); err != nil {
		return err
	}
	t.watched[formOf(obj)] = true
	return nil
}

func (t *Tracker) handler(from form) toolscache.ResourceEventHandler {
	kind := from.kind.GroupKind()
	changed := func(item any) {
		if obj, ok := item.(client.Object); ok {
			t.changed(kind, obj)
		}
	}
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc:    changed,
		UpdateFunc: func(before, after any) { changed(before); changed(after) },
		DeleteFunc: func(item any) {
			if tombstone, ok := item.(toolscache.DeletedFinalStateUnknown); ok {
				item = tombstone.Obj
			}
			if obj, ok := item.(client.Object); ok {
				// The last state shows our write, which the cache never will again.
				t.cluster.journal.caughtUp(from, client.ObjectKeyFromObject(obj), obj)
			}
			changed(item)
		},
	}
}

// IsMissingCRD reports whether a read failed because its kind is not installed.
func IsMissingCRD(err error) bool {
	p := problem.From(err)
	return meta.IsNoMatchError(err) || p != nil && p.Reason == problem.MissingCRD
}

func missingCRD(kind schema.GroupVersionKind) error {
	return &problem.Problem{Reason: problem.MissingCRD, Message: fmt.Sprintf(
		"the cluster does not serve %s in %s: install its CustomResourceDefinition", kind.Kind, kind.GroupVersion())}
}
