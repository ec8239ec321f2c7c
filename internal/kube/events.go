package kube

import (
	"context"
	"time"

	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// eventRetries outlast a restart of the API server.
var eventRetries = wait.Backoff{Duration: 10 * time.Second, Jitter: 0.25, Steps: 12}

// NewRecorder returns a recorder that writes in the background until ctx ends.
// The usual one keeps each event for up to 12 minutes, to fold repeats into it.
// Nearly all of Serin's come with a new status, so they would not fold.
func (c *Cluster) NewRecorder(ctx context.Context) (events.EventRecorder, error) {
	broadcaster := events.NewBroadcaster(nil)
	context.AfterFunc(ctx, broadcaster.Shutdown)
	_, err := broadcaster.StartEventWatcher(func(obj runtime.Object) { go c.writeEvent(ctx, obj.(*eventsv1.Event)) })
	return broadcaster.NewRecorder(Scheme, Manager), err
}

func (c *Cluster) writeEvent(ctx context.Context, event *eventsv1.Event) {
	err := retry.OnError(eventRetries, IsOutage, func() error { return c.Live.Create(ctx, event) })
	if err != nil && ctx.Err() == nil && !apierrors.IsAlreadyExists(err) && !IsTerminating(err) {
		log.FromContext(ctx).Error(err, "An event was not written", "reason", event.Reason, "regarding", event.Regarding.Name+"."+event.Regarding.Namespace)
	}
}
