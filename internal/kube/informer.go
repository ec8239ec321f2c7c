package kube

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
)

const pageSize = 200

// newInformer makes an informer that lists in pages and shrinks each as it
// comes. Where the server cannot stream a list, the usual one decodes all of a
// kind at once, which would be the controller's peak of memory.
func (l lenient) newInformer(source toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	if needsLenience(example) {
		source = l.source(example)
	}
	whole := toolscache.ToListerWatcherWithContext(source)
	paged := &toolscache.ListWatch{
		WatchFuncWithContext: whole.WatchWithContext,
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			// The server ignores the limit of a list that may be stale.
			options.ResourceVersion, options.Limit = "", pageSize
			page, err := whole.ListWithContext(ctx, options)
			if err != nil {
				return nil, err
			}
			return shrinkPage(page)
		},
	}
	return toolscache.NewSharedIndexInformer(paged, example, resync, indexers)
}

func shrinkPage(page runtime.Object) (runtime.Object, error) {
	about, err := meta.ListAccessor(page)
	if err != nil {
		return nil, err
	}
	shrunk := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: about.GetResourceVersion(), Continue: about.GetContinue()}}
	return shrunk, meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
		small, err := shrink(item)
		shrunk.Items = append(shrunk.Items, small.(runtime.Object))
		return err
	})
}
