package canary

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/serin-dev/serin/internal/kube"
	"github.com/serin-dev/serin/internal/release"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=list

// troubleTimeout keeps an explanation from delaying a rollback.
const troubleTimeout = 2 * time.Second

// observeTrouble finds out why a side cannot take traffic.
func (p *pass) observeTrouble(ctx context.Context, s *scene) error {
	if p.canary.Status.Release == nil || s.services == nil {
		return nil
	}
	for _, side := range []struct {
		pods              *release.Pods
		workload, service string
		selector          map[string]string
	}{
		{&s.Target, p.canary.Spec.TargetRef.Name, p.canary.CanaryServiceName(), s.workloads.Target.Selector},
		{&s.Primary, p.canary.PrimaryName(), p.canary.PrimaryServiceName(), s.workloads.Primary.Selector},
	} {
		// With no refusal, a deleted Service is back before traffic could leave it.
		if s.Refusal != nil && !s.spec.Deleting {
			service, err := kube.Find[corev1.Service](ctx, p.local, p.key.Namespace, side.service)
			if err != nil {
				return s.note(err)
			}
			side.pods.Unlisted = side.pods.Unlisted || service == nil
		}
		if len(side.selector) > 0 && release.WantsTrouble(p.canary.Status, *side.pods, time.Now()) {
			side.pods.Trouble = shorten(p.troubleOf(ctx, side.workload, side.selector))
		}
	}
	return nil
}

// troubleOf only explains, so what it cannot read it leaves unsaid.
func (p *pass) troubleOf(ctx context.Context, workload string, selector map[string]string) string {
	ctx, cancel := context.WithTimeout(ctx, troubleTimeout)
	defer cancel()
	cached := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
	var pods corev1.PodList
	_ = p.local.Live.List(ctx, &pods, cached, client.InNamespace(p.key.Namespace), client.MatchingLabels(selector))
	slices.SortFunc(pods.Items, func(a, b corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	for _, pod := range pods.Items {
		if trouble := podTrouble(pod); trouble != "" {
			return trouble
		}
	}
	var deployment appsv1.Deployment
	if p.canary.Spec.TargetRef.Kind == "Deployment" {
		_ = p.local.Live.Get(ctx, client.ObjectKey{Namespace: p.key.Namespace, Name: workload}, &deployment)
	}
	for _, c := range deployment.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return c.Message
		}
	}
	return ""
}

func podTrouble(pod corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return ""
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
			return "a pod cannot be scheduled: " + c.Message
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if trouble := containerTrouble(container); trouble != "" {
			return fmt.Sprintf("container %s %s", container.Name, trouble)
		}
	}
	return ""
}

// containerTrouble has one wording for the states that a back-off goes through.
// It quotes nothing that a container or its runtime wrote, which may hold a secret.
func containerTrouble(c corev1.ContainerStatus) string {
	waiting := cmp.Or(c.State.Waiting, &corev1.ContainerStateWaiting{})
	switch waiting.Reason {
	case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
		return "cannot pull image " + c.Image
	case "CreateContainerConfigError":
		return "cannot start: " + waiting.Message
	case "CreateContainerError", "RunContainerError":
		return "cannot start: " + waiting.Reason
	}
	exit := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
	switch {
	case c.Ready:
	case exit != nil && c.RestartCount > 0:
		return fmt.Sprintf("keeps exiting, last with code %d: %s", exit.ExitCode, exit.Reason)
	case exit != nil:
		return fmt.Sprintf("has exited with code %d: %s", exit.ExitCode, exit.Reason)
	case c.State.Running != nil:
		return "runs but is not ready"
	}
	return ""
}
