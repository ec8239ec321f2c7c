package kube

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A read waits for the cache to show a write, which is nearly always a moment
// behind the answer, before it asks the API server. A list costs that far more.
const (
	catchUpStep               = 2 * time.Millisecond
	getPatience, listPatience = 250 * time.Millisecond, 2 * time.Second
)

// awaitWrites reports whether the cache shows our last writes to objects of item's form.
func (c *Cluster) awaitWrites(ctx context.Context, item client.Object, patience time.Duration, keys ...client.ObjectKey) bool {
	if len(keys) == 0 {
		return true
	}
	from, began := formOf(item), time.Now()
	err := wait.PollUntilContextTimeout(ctx, catchUpStep, patience, true, func(ctx context.Context) (bool, error) {
		keys = slices.DeleteFunc(keys, func(key client.ObjectKey) bool {
			if !c.journal.lacks(from, key) {
				return true
			}
			cached := item.DeepCopyObject().(client.Object)
			if c.cache.Get(ctx, key, cached) != nil {
				cached = nil
			}
			return c.journal.settle(from, key, cached)
		})
		return len(keys) == 0, nil
	})
	for _, key := range keys {
		// The cache never shows a write to an object that has gone since.
		if apierrors.IsNotFound(c.Live.Get(ctx, key, metadataOf(from.kind))) && apierrors.IsNotFound(c.cache.Get(ctx, key, item.DeepCopyObject().(client.Object))) {
			c.journal.drop(from, key, began)
		}
	}
	return err == nil
}

func (c *Cluster) get(ctx context.Context, at ref, obj client.Object) error {
	cached := cachedForm(obj)
	if from := formOf(cached); c.journal.lacks(from, at.ObjectKey) && !c.awaitWrites(ctx, cached, getPatience, at.ObjectKey) {
		return c.Live.Get(ctx, at.ObjectKey, obj)
	}
	if err := c.cache.Get(ctx, at.ObjectKey, cached); err != nil || !isBulky(obj) {
		return err
	}
	return c.getContent(ctx, at, cached.GetResourceVersion(), obj)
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
	kept, err := pack(obj)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.contents[at] = kept
	return nil
}

func (c *Cluster) list(ctx context.Context, at ref, tags []tag, item client.Object, list client.ObjectList, opts []client.ListOption) error {
	if isBulky(item) || !c.awaitWrites(ctx, item, listPatience, c.journal.unseen(formOf(item), at.Namespace, tags)...) {
		return c.Live.List(ctx, list, opts...)
	}
	if isPacked(item) {
		// The copy is what unpacks.
		opts = append(slices.Clip(opts), client.UnsafeDisableDeepCopyOption(false))
	}
	if tags == nil {
		return c.cache.List(ctx, list, opts...)
	}
	var items []runtime.Object
	listed := map[types.UID]bool{}
	for _, t := range tags {
		part := list.DeepCopyObject().(client.ObjectList)
		if err := c.cache.List(ctx, part, append(slices.Clip(opts), client.MatchingFields{tagIndex: string(t)})...); err != nil {
			return err
		}
		err := meta.EachListItem(part, func(item runtime.Object) error {
			// An object that changes meanwhile can come under two tags.
			if uid := item.(client.Object).GetUID(); !listed[uid] {
				items, listed[uid] = append(items, item), true
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return meta.SetList(list, items)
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
