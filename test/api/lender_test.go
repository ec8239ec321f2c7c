package api

import (
	"context"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// lender fails a test in which a planner edits what it has read. The
// controller gives all planners of a reconcile the same maps and slices.
type lender struct {
	client.Reader
	t testing.TB
}

func (l lender) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	if err := l.Reader.Get(ctx, key, obj, opts...); err != nil {
		return err
	}
	read, shared := obj.DeepCopyObject(), reflect.New(reflect.TypeOf(obj).Elem())
	shared.Elem().Set(reflect.ValueOf(obj).Elem())
	l.t.Cleanup(func() {
		if !reflect.DeepEqual(read, shared.Interface()) {
			l.t.Errorf("a planner edited %s as it was read:\n%s", key, cmp.Diff(read, shared.Interface()))
		}
	})
	return nil
}
