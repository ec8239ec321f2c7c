package workload

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// object is a piece of JSON. Templates and scalers are handled in this form,
// so that fields newer than our libraries survive a copy.
type object = map[string]any

// at returns the object at a path, not a copy, or nil.
func at(from object, path ...string) object {
	for _, key := range path {
		from, _ = from[key].(object)
	}
	return from
}

// reach is at, but makes what is missing.
func reach(from object, path ...string) object {
	for _, key := range path {
		if at(from, key) == nil {
			from[key] = object{}
		}
		from = at(from, key)
	}
	return from
}

// each returns the objects in the named lists, not copies.
func each(from object, lists ...string) []object {
	var found []object
	for _, list := range lists {
		items, _ := from[list].([]any)
		for _, item := range items {
			if item, ok := item.(object); ok {
				found = append(found, item)
			}
		}
	}
	return found
}

func text(from object, path ...string) string {
	value, _, _ := unstructured.NestedString(from, path...)
	return value
}

func numberOr(fallback int32, from object, path ...string) int32 {
	if value, found, _ := unstructured.NestedInt64(from, path...); found {
		return int32(value)
	}
	return fallback
}

func number(from object, path ...string) int32 { return numberOr(0, from, path...) }

// stringMap returns a copy of the map at a path, which is never nil.
func stringMap(from object, path ...string) map[string]string {
	values := map[string]string{}
	for key, value := range at(from, path...) {
		values[key], _ = value.(string)
	}
	return values
}

// setStringMap leaves an empty map out, as the API server does.
func setStringMap(in object, key string, values map[string]string) {
	delete(in, key)
	for name, value := range values {
		reach(in, key)[name] = value
	}
}

// copyFields makes the named fields of to equal to those of from.
func copyFields(to, from object, fields ...string) {
	for _, field := range fields {
		delete(to, field)
		if value, set := from[field]; set {
			to[field] = runtime.DeepCopyJSONValue(value)
		}
	}
}

func clone(from object) object { return runtime.DeepCopyJSON(from) }

func typed[T any](from object) (*T, error) {
	value := new(T)
	return value, runtime.DefaultUnstructuredConverter.FromUnstructured(from, value)
}

func condition(obj *unstructured.Unstructured, kind string) object {
	for _, c := range each(at(obj.Object, "status"), "conditions") {
		if c["type"] == kind {
			return c
		}
	}
	return nil
}
