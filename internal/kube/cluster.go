package kube

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
)

// ref names an object, or with no name all of a kind in a namespace.
type ref struct {
	kind schema.GroupKind
	client.ObjectKey
}

func refOf(obj client.Object) ref {
	return ref{KindOf(obj).GroupKind(), client.ObjectKeyFromObject(obj)}
}

// Cluster is one API server behind a cache that never hides our own writes.
type Cluster struct {
	// Live goes straight to the API server.
	Live client.Client

	cache     cache.Cache
	namespace string

	journal journal

	mu       sync.Mutex
	noOps    map[ref]noOp
	contents map[ref]client.Object
}

// NewCluster wraps a manager or another cluster, whose cache was made with
// CacheOptions for the same namespace.
func NewCluster(c cluster.Cluster, namespace string) (*Cluster, error) {
	live, err := client.New(c.GetConfig(), client.Options{
		Scheme: Scheme, Mapper: c.GetRESTMapper(), HTTPClient: c.GetHTTPClient(), FieldOwner: Manager,
	})
	if err != nil {
		return nil, fmt.Errorf("making a Kubernetes client: %w", err)
	}
	return &Cluster{
		Live: live, cache: c.GetCache(), namespace: namespace,
		noOps: map[ref]noOp{}, contents: map[ref]client.Object{},
	}, nil
}

// CacheOptions sets up a cache for one namespace, or all if it is empty.
func CacheOptions(namespace string) cache.Options {
	options := cache.Options{Scheme: Scheme, DefaultTransform: trim}
	if namespace != "" {
		options.DefaultNamespaces = map[string]cache.Config{namespace: {}}
	}
	return options
}

// trim drops what no planner reads before an object enters the cache.
func trim(item any) (any, error) {
	obj, ok := item.(client.Object)
	if !ok {
		return item, nil
	}
	if partial, ok := obj.(*metav1.PartialObjectMetadata); ok {
		// kubectl keeps a copy of a Secret's data in an annotation.
		partial.Annotations, partial.ManagedFields = nil, nil
		return partial, nil
	}
	if entries := obj.GetManagedFields(); len(entries) > 0 {
		obj.SetManagedFields(slices.Clone(slices.DeleteFunc(entries, func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Subresource != "" || entry.Manager != Manager && entry.Manager != flaggerManager
		})))
	}
	return obj, nil
}

func (c *Cluster) watches(namespace string) bool {
	return c.namespace == "" || namespace == "" || namespace == c.namespace
}

// isBulky reports whether only the metadata of obj's kind is cached.
func isBulky(obj client.Object) bool {
	switch obj.(type) {
	case *corev1.Secret, *corev1.ConfigMap:
		return true
	}
	return false
}

// cachedForm returns an empty object of the form in which obj's kind is cached.
func cachedForm(obj client.Object) client.Object {
	if !isBulky(obj) {
		return obj
	}
	return metadataOf(KindOf(obj))
}

func metadataOf(kind schema.GroupVersionKind) *metav1.PartialObjectMetadata {
	partial := &metav1.PartialObjectMetadata{}
	partial.SetGroupVersionKind(kind)
	return partial
}

func (c *Cluster) get(ctx context.Context, at ref, obj client.Object) error {
	cached := cachedForm(obj.DeepCopyObject().(client.Object))
	from := formOf(cached)
	err := c.cache.Get(ctx, at.ObjectKey, cached)
	switch {
	case apierrors.IsNotFound(err):
		cached = nil
	case err != nil:
		return err
	}
	switch {
	case !c.journal.caughtUp(from, at.ObjectKey, cached):
		return c.Live.Get(ctx, at.ObjectKey, obj)
	case cached == nil:
		return err
	case isBulky(obj):
		return c.getContent(ctx, at, cached.GetResourceVersion(), obj)
	}
	assign(obj, cached)
	return nil
}

// getContent reads a ConfigMap or Secret once for each version of it.
func (c *Cluster) getContent(ctx context.Context, at ref, version string, obj client.Object) error {
	c.mu.Lock()
	known := c.contents[at]
	c.mu.Unlock()
	if known != nil && (write{version: version}).shownBy(known) {
		assign(obj, known.DeepCopyObject().(client.Object))
		return nil
	}
	if err := c.Live.Get(ctx, at.ObjectKey, obj); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.contents[at] = obj.DeepCopyObject().(client.Object)
	return nil
}

func (c *Cluster) list(ctx context.Context, at ref, item client.Object, list client.ObjectList, opts []client.ListOption) error {
	if isBulky(item) {
		return c.Live.List(ctx, list, opts...)
	}
	from := formOf(item)
	for _, written := range c.journal.unseen(from, at.Namespace) {
		cached := item.DeepCopyObject().(client.Object)
		if c.cache.Get(ctx, written, cached) != nil {
			cached = nil
		}
		if !c.journal.caughtUp(from, written, cached) {
			return c.Live.List(ctx, list, opts...)
		}
	}
	return c.cache.List(ctx, list, opts...)
}

// release drops what is held for an object that nothing reads any more.
func (c *Cluster) release(at ref) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.contents, at)
	delete(c.noOps, at)
}

// itemOf returns an empty item of a list.
func itemOf(list client.ObjectList) (client.Object, error) {
	kind := KindOf(list)
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	items, err := meta.GetItemsPtr(list)
	if err != nil {
		return nil, err
	}
	item, ok := reflect.New(reflect.TypeOf(items).Elem().Elem()).Interface().(client.Object)
	if !ok {
		return nil, fmt.Errorf("%T is no list of objects", list)
	}
	item.GetObjectKind().SetGroupVersionKind(kind)
	return item, nil
}

func assign(to, from client.Object) {
	reflect.ValueOf(to).Elem().Set(reflect.ValueOf(from).Elem())
}
