package lab

import (
	"context"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// StandIn plays the workload controllers where there is no node: it writes the status of
// Deployments and DaemonSets as if their pods started and stopped at once. It makes no pods.
type StandIn struct {
	client  client.Client
	stores  []cache.Store
	ctx     context.Context
	mu      sync.Mutex
	unready map[string]bool
	rolled  map[types.UID]corev1.PodTemplateSpec
}

// ReadyWorkloads runs a StandIn for one namespace, or for all with "", until the test ends.
func (c *Cluster) ReadyWorkloads(t testing.TB, namespace string) *StandIn {
	t.Helper()
	clients, err := kubernetes.NewForConfig(c.Config)
	Must(t, err)
	s := &StandIn{client: c.Client, ctx: t.Context(), unready: map[string]bool{}, rolled: map[types.UID]corev1.PodTemplateSpec{}}
	factory := informers.NewSharedInformerFactoryWithOptions(clients, 0, informers.WithNamespace(namespace))
	apps := factory.Apps().V1()
	for _, informer := range []cache.SharedIndexInformer{apps.Deployments().Informer(), apps.DaemonSets().Informer()} {
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc:    s.report,
			UpdateFunc: func(_, object any) { s.report(object) },
		})
		Must(t, err)
		s.stores = append(s.stores, informer.GetStore())
	}
	factory.Start(s.ctx.Done())
	t.Cleanup(factory.Shutdown)
	return s
}

// SetReady says whether the pods of the workload with that name are ready, as they are by
// default. The workload need not exist yet.
func (s *StandIn) SetReady(name string, ready bool) {
	s.mu.Lock()
	s.unready[name] = !ready
	s.mu.Unlock()
	for _, store := range s.stores {
		for _, object := range store.List() {
			s.report(object)
		}
	}
}

// report ignores a failed write: a conflict means that a newer event is on its way.
func (s *StandIn) report(object any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	workload := object.(client.Object).DeepCopyObject().(client.Object)
	switch w := workload.(type) {
	case *appsv1.Deployment:
		w.Status = s.deploymentStatus(w)
	case *appsv1.DaemonSet:
		w.Status = s.daemonSetStatus(w)
	}
	if !equality.Semantic.DeepEqual(object, workload) {
		_ = s.client.Status().Update(s.ctx, workload, client.FieldOwner("kube-controller-manager"))
	}
}

func (s *StandIn) deploymentStatus(d *appsv1.Deployment) appsv1.DeploymentStatus {
	pods := *d.Spec.Replicas
	status := appsv1.DeploymentStatus{ObservedGeneration: d.Generation, Replicas: pods}
	// A paused Deployment scales, but keeps the pods of the template it last rolled out.
	if _, seen := s.rolled[d.UID]; !seen || !d.Spec.Paused {
		s.rolled[d.UID] = d.Spec.Template
	}
	if equality.Semantic.DeepEqual(s.rolled[d.UID], d.Spec.Template) {
		status.UpdatedReplicas = pods
	}
	available := appsv1.DeploymentCondition{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable"}
	progressing := appsv1.DeploymentCondition{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"}
	if s.unready[d.Name] && pods > 0 {
		status.UnavailableReplicas = pods
		available.Status, available.Reason = corev1.ConditionFalse, "MinimumReplicasUnavailable"
		progressing.Reason = "ReplicaSetUpdated"
	} else {
		status.ReadyReplicas, status.AvailableReplicas = pods, pods
	}
	status.Conditions = []appsv1.DeploymentCondition{available, progressing}
	return status
}

// daemonSetStatus describes one node, which has every label but the one that parks a DaemonSet.
func (s *StandIn) daemonSetStatus(d *appsv1.DaemonSet) appsv1.DaemonSetStatus {
	status := appsv1.DaemonSetStatus{ObservedGeneration: d.Generation}
	if _, parked := d.Spec.Template.Spec.NodeSelector["flagger.app/scale-to-zero"]; parked {
		return status
	}
	status.DesiredNumberScheduled, status.CurrentNumberScheduled, status.UpdatedNumberScheduled = 1, 1, 1
	if s.unready[d.Name] {
		status.NumberUnavailable = 1
	} else {
		status.NumberReady, status.NumberAvailable = 1, 1
	}
	return status
}
