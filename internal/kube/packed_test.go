package kube

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func cached(t *testing.T, obj client.Object) client.Object {
	t.Helper()
	item, err := shrink(obj.DeepCopyObject())
	if err == nil {
		// An informer may transform an object twice.
		item, err = shrink(item)
	}
	if err != nil {
		t.Fatal(err)
	}
	return item.(*packed)
}

func TestTheCacheGivesBackWhatItWasGiven(t *testing.T) {
	ours := metav1.ManagedFieldsEntry{Manager: Manager, Operation: metav1.ManagedFieldsOperationApply}
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "a", Name: "shop", ResourceVersion: "7", UID: "1", Generation: 2, Labels: map[string]string{"app": "shop", "empty": ""},
			ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "helm"}, ours, {Manager: Manager, Subresource: "status"}},
		},
		Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}},
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(service)
	if err != nil {
		t.Fatal(err)
	}
	fields["newer"] = []any{int64(1) << 60, 0.5, nil, "<é>"}
	for _, obj := range []client.Object{service, &unstructured.Unstructured{Object: fields}} {
		item := cached(t, obj)
		obj.SetManagedFields([]metav1.ManagedFieldsEntry{ours})
		if got := fmt.Sprintln(item.GetNamespace(), item.GetName(), item.GetResourceVersion(), item.GetUID(), item.GetGeneration()); got != "a shop 7 1 2\n" {
			t.Errorf("%T is known as %s", obj, got)
		}
		item.DeepCopyObject().(client.Object).SetName("a reader's own change")
		if diff := cmp.Diff(obj, item.DeepCopyObject()) + cmp.Diff(obj.GetLabels(), item.GetLabels()); diff != "" {
			t.Errorf("%T (-want +got):\n%s", obj, diff)
		}
	}
}

func TestTheCacheHoldsNoSecretInAnAnnotation(t *testing.T) {
	secret := metadataOf(KindOf(&corev1.Secret{}))
	secret.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: `{"data": {"password": "aHVudGVy"}}`}
	if data := cached(t, secret).(*packed).data; strings.Contains(string(data), "aHVudGVy") {
		t.Errorf("the cache holds %q", data)
	}
}

func TestANarrowedListFindsItsObjectsAndFewOthers(t *testing.T) {
	labelled := func(key, value string) client.Object {
		return &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{key: value, "team": "a"}}}
	}
	budget := func(labels map[string]string) client.Object {
		return &policyv1.PodDisruptionBudget{Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}}}
	}
	ofShop := client.MatchingLabels{discoveryv1.LabelServiceName: "shop", "team": "a"}
	marked := client.HasLabels{RouteMarkPrefix + "shop"}
	pods := Covering{{"app": "shop", "a": "x", "role": "shop-primary"}}
	for name, c := range map[string]struct {
		list  client.ListOption
		obj   client.Object
		found bool
	}{
		"its slice":                   {ofShop, labelled(discoveryv1.LabelServiceName, "shop"), true},
		"another's slice":             {ofShop, labelled(discoveryv1.LabelServiceName, "cart"), false},
		"its route":                   {marked, labelled(RouteMarkPrefix+"shop", "edited"), true},
		"another's route":             {marked, labelled(RouteMarkPrefix+"cart", "edited"), false},
		"its budget":                  {pods, budget(map[string]string{"a": "x"}), true},
		"a budget for all":            {pods, budget(nil), true},
		"its copy, with an old label": {pods, budget(map[string]string{"a": "old", "role": "shop-primary"}), true},
		"another's budget":            {pods, budget(map[string]string{"a": "x", "app": "cart"}), false},
	} {
		asked, has := tagsAsked([]client.ListOption{c.list}), tagsOf(cached(t, c.obj))
		if found := slices.ContainsFunc(has, func(t tag) bool { return slices.Contains(asked, t) }); found != c.found {
			t.Errorf("%s has the tags %q and the list asks for %q, want found to be %t", name, has, asked, c.found)
		}
	}
}
