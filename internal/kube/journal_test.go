package kube

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestEachInformerCatchesUpOnItsOwn(t *testing.T) {
	at := func(version string) *appsv1.Deployment {
		return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "shop", UID: "1", ResourceVersion: version}}
	}
	quick, slow, shop := formOf(at("")), formOf(metadataOf(KindOf(at("")))), refOf(at(""))
	var j journal
	j.add(shop, write{version: "10"})

	if j.caughtUp(quick, shop.ObjectKey, nil) || j.caughtUp(quick, shop.ObjectKey, at("9")) {
		t.Error("a cache without the write counts as caught up")
	}
	if !j.caughtUp(quick, shop.ObjectKey, at("100")) || len(j.unseen(quick, "a")) != 0 {
		t.Error("a cache past the write does not count as caught up")
	}
	if !j.caughtUp(quick, shop.ObjectKey, nil) {
		t.Error("somebody's later deletion looks like a missing write")
	}
	if j.caughtUp(slow, shop.ObjectKey, at("9")) || len(j.unseen(slow, "a")) != 1 || len(j.unseen(slow, "b")) != 0 {
		t.Error("one informer's progress counts for another")
	}

	j.add(shop, write{deleted: "1"})
	if j.caughtUp(quick, shop.ObjectKey, at("100")) || !j.caughtUp(quick, shop.ObjectKey, nil) {
		t.Error("a deletion is shown only by the object's absence")
	}
}
