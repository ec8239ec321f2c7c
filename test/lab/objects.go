package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// user is the field manager of what tests write, so that it is never mistaken for Serin's.
const user = client.FieldOwner("lab-user")

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// Namespace creates a namespace named after the test, and deletes it when the test ends.
func (c *Cluster) Namespace(t testing.TB) string {
	t.Helper()
	name := notInName.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "-")
	name = strings.Trim(name[:min(len(name), 30)], "-")
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: name + "-"}}
	c.Create(t, namespace)
	t.Cleanup(func() {
		if err := c.Client.Delete(context.Background(), namespace); client.IgnoreNotFound(err) != nil {
			t.Error(err)
		}
	})
	return namespace.Name
}

// Create creates objects in order, and fills them with the server's answer.
func (c *Cluster) Create(t testing.TB, objects ...client.Object) {
	t.Helper()
	for _, object := range objects {
		Must(t, c.create(t.Context(), object))
	}
}

func (c *Cluster) create(ctx context.Context, object client.Object) error {
	if err := c.Client.Create(ctx, object, user, client.FieldValidation(metav1.FieldValidationStrict)); err != nil {
		return fmt.Errorf("creating %s: %w", object.GetName(), err)
	}
	return nil
}

// Get reads the object with that namespace and name.
func (c *Cluster) Get(t testing.TB, namespace, name string, into client.Object) {
	t.Helper()
	Must(t, c.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, into))
}

// AwaitGone waits until there is no object with that namespace and name.
func (c *Cluster) AwaitGone(t testing.TB, namespace, name string, kind client.Object) {
	t.Helper()
	Eventually(t, func() error {
		if err := c.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, kind); err != nil {
			return client.IgnoreNotFound(err)
		}
		return fmt.Errorf("%T %s still exists", kind, name)
	})
}

// Update reads object afresh, calls edit, and writes it back. It starts again after a conflict.
func (c *Cluster) Update(t testing.TB, object client.Object, edit func()) {
	t.Helper()
	backoff := retry.DefaultRetry
	backoff.Steps = 50
	Must(t, retry.RetryOnConflict(backoff, func() error {
		if err := c.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		edit()
		return c.Client.Update(t.Context(), object, user)
	}))
}

// CreateYAML creates each document of text. A namespace that is not empty replaces theirs.
func (c *Cluster) CreateYAML(t testing.TB, namespace, text string) []*unstructured.Unstructured {
	t.Helper()
	objects, err := c.CreateManifest(t.Context(), namespace, text)
	Must(t, err)
	return objects
}

// CreateManifest is CreateYAML for callers that want the error.
func (c *Cluster) CreateManifest(ctx context.Context, namespace, text string) ([]*unstructured.Unstructured, error) {
	objects, err := ParseYAML(namespace, text)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		if err := c.create(ctx, object); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// PatchYAML sends each document of text as a JSON merge patch to the object that it names.
func (c *Cluster) PatchYAML(t testing.TB, namespace, text string) {
	t.Helper()
	objects, err := ParseYAML(namespace, text)
	Must(t, err)
	for _, object := range objects {
		patch, err := object.MarshalJSON()
		Must(t, err)
		Must(t, c.Client.Patch(t.Context(), object, client.RawPatch(types.MergePatchType, patch), user))
	}
}

// ParseYAML reads each document of text. A namespace that is not empty replaces theirs; the API
// server ignores it on kinds that have none.
func ParseYAML(namespace, text string) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text))
	for {
		var document runtime.RawExtension
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if len(document.Raw) == 0 {
			continue
		}
		object := &unstructured.Unstructured{}
		if err := object.UnmarshalJSON(document.Raw); err != nil {
			return nil, err
		}
		if namespace != "" {
			object.SetNamespace(namespace)
		}
		objects = append(objects, object)
	}
}
