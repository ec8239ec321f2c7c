package kube

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func shopAt(version string) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "shop", UID: "1", ResourceVersion: version}}
}

func TestEachInformerCatchesUpOnItsOwn(t *testing.T) {
	quick, slow, shop := formOf(shopAt("")), formOf(metadataOf(KindOf(shopAt("")))), refOf(shopAt(""))
	var j journal
	j.follow(quick)
	j.follow(slow)
	j.add(shop, write{version: "10"}, nil)

	if j.settle(quick, shop.ObjectKey, nil) || j.settle(quick, shop.ObjectKey, shopAt("9")) {
		t.Error("a cache without the write counts as caught up")
	}
	if !j.settle(quick, shop.ObjectKey, shopAt("100")) || j.lacks(quick, shop.ObjectKey) {
		t.Error("a cache past the write does not count as caught up")
	}
	if !j.lacks(slow, shop.ObjectKey) || len(j.unseen(slow, "a", nil)) != 1 || len(j.unseen(slow, "b", nil)) != 0 {
		t.Error("one informer's progress counts for another")
	}

	j.add(shop, write{deleted: "1"}, nil)
	if j.settle(quick, shop.ObjectKey, shopAt("100")) || !j.settle(quick, shop.ObjectKey, nil) {
		t.Error("a deletion is shown only by the object's absence")
	}
}

func TestAListWaitsOnlyForWritesUnderItsTags(t *testing.T) {
	from, shop := formOf(shopAt("")), refOf(shopAt(""))
	var j journal
	j.follow(from)
	j.add(shop, write{version: "10"}, []tag{"removed"})
	j.add(shop, write{version: "11"}, []tag{"added"})
	for asked, want := range map[tag]int{"removed": 1, "added": 1, "other": 0} {
		if got := j.unseen(from, "a", []tag{asked}); len(got) != want {
			t.Errorf("a list of %s waits for %v, want %d objects", asked, got, want)
		}
	}
}
