package api

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	flagger "github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/test/lab"
)

// serviceRig is one workload in a namespace that it shares, with a controller, with others.
type serviceRig struct {
	*testing.T
	ns, name string
}

// serviceCases runs each case in parallel on a workload of its own, under one controller.
func serviceCases(t *testing.T, cases map[string]func(serviceRig)) {
	t.Helper()
	ns := cluster.Namespace(t)
	cluster.ReadyWorkloads(t, ns)
	cluster.StartController(t, "-namespace="+ns, "-mesh-provider=kubernetes")
	for name, run := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(serviceRig{t, ns, name})
		})
	}
}

// create takes YAML in which NAME stands for the workload's name.
func (r serviceRig) create(text string) {
	r.Helper()
	cluster.CreateYAML(r, r.ns, strings.ReplaceAll(text, "NAME", r.name))
}

func (r serviceRig) patch(text string) {
	r.Helper()
	cluster.PatchYAML(r, r.ns, strings.ReplaceAll(text, "NAME", r.name))
}

func serviceDeployment(containerPorts string) string {
	return `{apiVersion: apps/v1, kind: Deployment, metadata: {name: NAME}, spec: {replicas: 2, selector: {matchLabels: {app: NAME, tier: web}},
  template: {metadata: {labels: {app: NAME, tier: web}}, spec: {containers: [{name: app, image: "app:1", ports: [` + containerPorts + `]}]}}}}`
}

func serviceCanary(service string) string {
	return `{apiVersion: flagger.app/v1beta1, kind: Canary, metadata: {name: NAME}, spec: {revertOnDeletion: true,
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: NAME}, analysis: {interval: 10s, threshold: 1, iterations: 1},
  service: {drainSeconds: 0, ` + service + `}}}`
}

func serviceOwn(suffix, spec string) string {
	return `{apiVersion: v1, kind: Service, metadata: {name: NAME` + suffix + `, labels: {team: shop}}, spec: {` + spec + `}}`
}

// submit creates a Deployment with the ports http and rpc, and its Canary.
func (r serviceRig) submit(service string) {
	r.Helper()
	r.create(serviceDeployment("{name: http, containerPort: 8080}, {name: rpc, containerPort: 9090}"))
	r.create(serviceCanary(service))
}

func (r serviceRig) adopt(service string) {
	r.Helper()
	r.submit(service)
	r.awaitPhase(flagger.PhaseInitialized)
}

func (r serviceRig) canary() *flagger.Canary {
	r.Helper()
	var c flagger.Canary
	cluster.Get(r, r.ns, r.name, &c)
	return &c
}

func (r serviceRig) awaitPhase(phase flagger.Phase) {
	r.Helper()
	lab.Eventually(r, func() error {
		if status := r.canary().Status; status.Phase != phase {
			return fmt.Errorf("the phase is %q, want %s: %+v", status.Phase, phase, status.Conditions)
		}
		return nil
	})
}

// awaitCondition waits until the condition says this, or with "" until it is not true.
func (r serviceRig) awaitCondition(kind flagger.ConditionType, want string) {
	r.Helper()
	lab.Eventually(r, func() error {
		got := ""
		for _, c := range r.canary().Status.Conditions {
			if c.Type == kind && c.Status == "True" {
				got = c.Reason + ": " + c.Message
			}
		}
		if (got == "") != (want == "") || !strings.Contains(got, strings.ReplaceAll(want, "NAME", r.name)) {
			return fmt.Errorf("%s says %q, want %q", kind, got, want)
		}
		return nil
	})
}

func (r serviceRig) service(suffix string) *corev1.Service {
	r.Helper()
	var svc corev1.Service
	cluster.Get(r, r.ns, r.name+suffix, &svc)
	return &svc
}

// await waits until a view of the Service NAME+suffix reads as wanted.
func (r serviceRig) await(suffix string, view func(*corev1.Service) string, want string) {
	r.Helper()
	want = strings.ReplaceAll(want, "NAME", r.name)
	lab.Eventually(r, func() error {
		var svc corev1.Service
		if err := cluster.Client.Get(r.Context(), client.ObjectKey{Namespace: r.ns, Name: r.name + suffix}, &svc); err != nil {
			return err
		}
		if got := view(&svc); got != want {
			return fmt.Errorf("%s has %q, want %q", svc.Name, got, want)
		}
		return nil
	})
}

func serviceSelector(svc *corev1.Service) string { return servicePairs(svc.Spec.Selector) }

func serviceMetadata(svc *corev1.Service) string {
	return servicePairs(svc.Labels) + " | " + strings.NewReplacer(
		"helm.toolkit.fluxcd.io/driftDetection=disabled", "helm", "kustomize.toolkit.fluxcd.io/reconcile=disabled", "flux",
	).Replace(servicePairs(svc.Annotations))
}

func servicePairs(pairs map[string]string) string {
	var words []string
	for key, value := range pairs {
		words = append(words, key+"="+value)
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

// servicePorts shows the type and the ports, by number.
func servicePorts(svc *corev1.Service) string {
	text := string(svc.Spec.Type)
	for _, p := range slices.SortedFunc(slices.Values(svc.Spec.Ports), func(a, b corev1.ServicePort) int { return cmp.Compare(a.Port, b.Port) }) {
		text += fmt.Sprintf(" %s:%d>%s", p.Name, p.Port, p.TargetPort.String())
		if p.Protocol != corev1.ProtocolTCP {
			text += "/" + string(p.Protocol)
		}
		if p.AppProtocol != nil {
			text += "(" + *p.AppProtocol + ")"
		}
	}
	return text
}

func serviceNodePorts(svc *corev1.Service) string {
	byPort := map[int32]int32{}
	for _, p := range svc.Spec.Ports {
		byPort[p.Port] = p.NodePort
	}
	return fmt.Sprint(byPort)
}
