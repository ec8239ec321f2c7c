package kube

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/serin-dev/serin/internal/problem"
)

// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=list;watch

var crdKind = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}

const syncTimeout = time.Minute

// absence is the server's word that it lacks a kind. It stands for less than
// discoveryLag, so a fleet shares one request and the CRD's arrival is still seen.
type absence struct {
	err error
	at  time.Time
}

// watch starts the informer for obj's form, once, and waits for it to fill.
func (t *Tracker) watch(ctx context.Context, obj client.Object) error {
	informer, err := t.subscribe(ctx, obj)
	if err != nil || informer.HasSynced() {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	_, err = t.cluster.cache.GetInformer(ctx, obj)
	return err
}

func (t *Tracker) subscribe(ctx context.Context, obj client.Object) (cache.Informer, error) {
	from := formOf(obj)
	t.watchMu.Lock()
	defer t.watchMu.Unlock()
	if informer := t.watched[from]; informer != nil {
		return informer, nil
	}
	informer, err := t.cluster.informer(ctx, obj)
	if err != nil {
		return nil, err
	}
	if _, err := informer.AddEventHandler(t.handler(from)); err != nil {
		return nil, err
	}
	t.watched[from] = informer
	return informer, nil
}

// informer returns the informer for obj's form, with its index of tags.
func (c *Cluster) informer(ctx context.Context, obj client.Object) (cache.Informer, error) {
	from := formOf(obj)
	c.startMu.Lock()
	defer c.startMu.Unlock()
	if informer := c.informers[from]; informer != nil {
		return informer, nil
	}
	if last := c.absent[from]; time.Since(last.at) < discoveryLag/2 {
		return nil, last.err
	}
	// An informer that may not list would wait for ever instead of failing.
	probe := &metav1.PartialObjectMetadataList{}
	probe.SetGroupVersionKind(from.kind.GroupVersion().WithKind(from.kind.Kind + "List"))
	if err := c.Live.List(ctx, probe, client.Limit(1), client.InNamespace(c.namespace)); err != nil {
		if meta.IsNoMatchError(err) {
			c.absent[from] = absence{err, time.Now()}
		}
		return nil, err
	}
	c.journal.follow(from)
	informer, err := c.cache.GetInformer(ctx, obj, cache.BlockUntilSynced(false))
	if err != nil {
		return nil, err
	}
	if err := c.cache.IndexField(ctx, obj, tagIndex, indexTags); err != nil {
		return nil, err
	}
	c.informers[from] = informer
	return informer, nil
}

func (t *Tracker) handler(from form) toolscache.ResourceEventHandler {
	kind, journal := from.kind.GroupKind(), &t.cluster.journal
	specOnly := slices.Contains(t.specOnly, kind)
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(item any) {
			obj := item.(client.Object)
			journal.settle(from, client.ObjectKeyFromObject(obj), obj)
			t.changed(kind, obj)
		},
		UpdateFunc: func(beforeItem, afterItem any) {
			before, after := beforeItem.(client.Object), afterItem.(client.Object)
			journal.settle(from, client.ObjectKeyFromObject(after), after)
			// A resync brings the same version again.
			if before.GetResourceVersion() != after.GetResourceVersion() && (!specOnly || !sameSpec(before, after)) {
				t.changed(kind, before)
				t.changed(kind, after)
			}
		},
		DeleteFunc: func(item any) {
			if tombstone, ok := item.(toolscache.DeletedFinalStateUnknown); ok {
				item = tombstone.Obj
			}
			if obj, ok := item.(client.Object); ok {
				// The last state shows our write, which the cache never will again.
				journal.settle(from, client.ObjectKeyFromObject(obj), obj)
				t.changed(kind, obj)
			}
		},
	}
}

func sameSpec(a, b client.Object) bool {
	return a.GetUID() == b.GetUID() && a.GetGeneration() == b.GetGeneration() && maps.Equal(a.GetLabels(), b.GetLabels())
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
