package kube

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unique"

	"github.com/golang/snappy"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// packed is an object in the cache, held as compressed bytes: a tenth of the
// size of its maps and strings. The cache hands out DeepCopyObject, which is
// the original again, so only event handlers and indexes meet this type.
type packed struct {
	// Object is blank. It completes the interface beside the getters below.
	metav1.Object
	namespace     unique.Handle[string]
	name, version string
	// labels has keys and values in turn, since the least map takes 300 bytes.
	labels string
	tags   []tag
	goType reflect.Type
	data   []byte
}

var blank = &metav1.ObjectMeta{}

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

func pack(obj client.Object) (*packed, error) {
	var data []byte
	var err error
	switch obj := obj.(type) {
	case *unstructured.Unstructured:
		data, err = json.Marshal(obj.Object)
	case message:
		data, err = obj.Marshal()
	}
	var labels []string
	for key, value := range obj.GetLabels() {
		labels = append(labels, key, value)
	}
	return &packed{
		Object: blank, namespace: unique.Make(obj.GetNamespace()), name: obj.GetName(), version: obj.GetResourceVersion(),
		labels: strings.Join(labels, " "), tags: tagsOf(obj), goType: reflect.TypeOf(obj).Elem(), data: slices.Clone(snappy.Encode(nil, data)),
	}, err
}

func (p *packed) GetNamespace() string       { return p.namespace.Value() }
func (p *packed) GetName() string            { return p.name }
func (p *packed) GetResourceVersion() string { return p.version }

func (p *packed) GetLabels() map[string]string {
	labels := map[string]string{}
	for words := strings.Split(p.labels, " "); len(words) > 1; words = words[2:] {
		labels[words[0]] = words[1]
	}
	return labels
}

// These are seldom asked for, so they are not worth their bytes.
func (p *packed) GetUID() types.UID                  { return p.unpack().GetUID() }
func (p *packed) GetGeneration() int64               { return p.unpack().GetGeneration() }
func (p *packed) GetDeletionTimestamp() *metav1.Time { return p.unpack().GetDeletionTimestamp() }

// GetObjectKind implements runtime.Object. The informer knows the kind.
func (p *packed) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject returns the object that was packed.
func (p *packed) DeepCopyObject() runtime.Object { return p.unpack() }

func (p *packed) unpack() client.Object {
	obj := reflect.New(p.goType).Interface().(client.Object)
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
		panic(fmt.Errorf("unpacking %s/%s, which this process packed: %w", p.GetNamespace(), p.name, err))
	}
	return obj
}
