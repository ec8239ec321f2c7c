package kube

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
	"weak"

	"github.com/golang/snappy"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// packed is an object in the cache, held as compressed bytes: a tenth of the
// size of its maps and strings. The cache hands out DeepCopyObject, which is
// the original again, so only event handlers and indexes meet this type.
type packed struct {
	// ObjectMeta has the identity and the versions, no more.
	metav1.ObjectMeta
	// labels are keys and values in turn, since the least map takes 300 bytes.
	labels []string
	tags   []tag
	goType reflect.Type
	data   []byte

	// unpacked lasts until the next collection, which spans the several reads of a reconcile.
	mu       sync.Mutex
	unpacked weak.Pointer[unstructured.Unstructured]
}

// message is a type of Kubernetes' own, which has a protobuf form.
type message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// isPacked reports whether objects of obj's type are packed. Typed custom
// resources are not: decoding one costs far more than copying it.
func isPacked(obj client.Object) bool {
	switch obj.(type) {
	case *unstructured.Unstructured, message:
		return true
	}
	return false
}

// shrink is the cache's transform.
func shrink(item any) (any, error) {
	obj, ok := item.(client.Object)
	if _, done := item.(*packed); done || !ok {
		return item, nil
	}
	if trim(obj); !isPacked(obj) {
		return obj, nil
	}
	return pack(obj)
}

// trim drops what no planner reads.
func trim(obj client.Object) {
	switch obj := obj.(type) {
	case *metav1.PartialObjectMetadata:
		// kubectl keeps a copy of a Secret's data in an annotation.
		obj.Annotations, obj.ManagedFields = nil, nil
	case *corev1.Node:
		obj.ObjectMeta = metav1.ObjectMeta{Name: obj.Name, UID: obj.UID, ResourceVersion: obj.ResourceVersion}
		obj.Status = corev1.NodeStatus{Addresses: obj.Status.Addresses, Conditions: obj.Status.Conditions}
	case *unstructured.Unstructured:
		// Its accessors would convert every entry there and back.
		metadata, _ := obj.Object["metadata"].(map[string]any)
		entries, _ := metadata["managedFields"].([]any)
		entries = slices.DeleteFunc(entries, func(item any) bool {
			entry, _ := item.(map[string]any)
			manager, _ := entry["manager"].(string)
			subresource, _ := entry["subresource"].(string)
			return !isRead(manager, subresource)
		})
		if delete(metadata, "managedFields"); len(entries) > 0 {
			metadata["managedFields"] = entries
		}
	default:
		obj.SetManagedFields(slices.Clone(slices.DeleteFunc(obj.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			return !isRead(entry.Manager, entry.Subresource)
		})))
	}
}

// isRead reports whether planners look at such an entry of managedFields.
func isRead(manager, subresource string) bool {
	return subresource == "" && (manager == Manager || manager == flaggerManager)
}

func pack(obj client.Object) (p *packed, err error) {
	var data []byte
	switch obj := obj.(type) {
	case *unstructured.Unstructured:
		data, err = json.Marshal(obj.Object)
	case message:
		data, err = obj.Marshal()
	}
	p = &packed{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion(),
			Generation: obj.GetGeneration(), DeletionTimestamp: obj.GetDeletionTimestamp(),
		},
		tags: tagsOf(obj), goType: reflect.TypeOf(obj).Elem(), data: slices.Clone(snappy.Encode(nil, data)),
	}
	labels := obj.GetLabels()
	p.labels = make([]string, 0, 2*len(labels))
	for key, value := range labels {
		p.labels = append(p.labels, key, value)
	}
	return p, err
}

// GetLabels implements metav1.Object.
func (p *packed) GetLabels() map[string]string {
	labels := make(map[string]string, len(p.labels)/2)
	for pair := range slices.Chunk(p.labels, 2) {
		labels[pair[0]] = pair[1]
	}
	return labels
}

// GetObjectKind implements runtime.Object. The informer knows the kind.
func (p *packed) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject returns the object that was packed.
func (p *packed) DeepCopyObject() runtime.Object {
	if p.goType != reflect.TypeFor[unstructured.Unstructured]() {
		return p.unpack()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	obj := p.unpacked.Value()
	if obj == nil {
		obj = p.unpack().(*unstructured.Unstructured)
		p.unpacked = weak.Make(obj)
	}
	return obj.DeepCopy()
}

func (p *packed) unpack() runtime.Object {
	obj := reflect.New(p.goType).Interface().(runtime.Object)
	data, err := snappy.Decode(nil, p.data)
	if err == nil {
		switch obj := obj.(type) {
		case *unstructured.Unstructured:
			err = json.Unmarshal(data, &obj.Object)
		case message:
			err = obj.Unmarshal(data)
		}
	}
	if err != nil {
		panic(fmt.Errorf("unpacking %s/%s, which this process packed: %w", p.Namespace, p.Name, err))
	}
	return obj
}
