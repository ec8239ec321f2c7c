package release_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/release"
	"github.com/serin-dev/serin/internal/release/model"
)

var (
	fullRouter = release.Abilities{Weights: true, Match: true, Mirror: true, Affinity: true}
	noRouter   = release.Abilities{ByReplicas: true}
)

// world is a model cluster with hooks and a metric source that a test controls.
type world struct {
	*model.Cluster
	// readings is what the source says of each revision. The default is healthy.
	readings map[v1beta1.Revision]release.Reading
	// flipped holds the hooks that refuse, and the rollback hook when it signals.
	flipped  map[v1beta1.HookType]bool
	commands int
}

func parseCanary(t testing.TB, spec string) *v1beta1.Canary {
	t.Helper()
	canary := &v1beta1.Canary{}
	canary.Generation = 1
	canary.Spec.TargetRef.Kind, canary.Spec.TargetRef.Name = "Deployment", "shop"
	// The judge has scenarios of its own.
	canary.Spec.Analysis.Judge = &v1beta1.Judge{Mode: v1beta1.JudgeOff}
	if err := yaml.UnmarshalStrict([]byte(spec), &canary.Spec); err != nil {
		t.Fatal(err)
	}
	return canary
}

func newWorld(canary *v1beta1.Canary, replicas int32) *world {
	w := &world{
		Cluster:  model.New(canary, fullRouter, "v1", replicas),
		readings: map[v1beta1.Revision]release.Reading{}, flipped: map[v1beta1.HookType]bool{},
	}
	if canary.Spec.Provider == v1beta1.ProviderKubernetes {
		w.Abilities, w.Route.Reports = noRouter, release.Silent
	}
	w.Answer = w.answer
	return w
}

func (w *world) answer(call release.Call) release.Result {
	hook := call.ID.Hook
	result := release.Result{Passed: w.flipped[hook] == (hook == v1beta1.HookRollback), Hook: "test"}
	if !result.Passed {
		result.Message = fmt.Sprintf("%s hook test: not now", hook)
	}
	// As the real caller does.
	if err := w.Canary.Spec.CheckLimits(); err != nil {
		return release.Result{Message: fmt.Sprintf("no %s hook is called: %v", hook, err)}
	}
	// The source measures the pods that run, whatever the status says of them.
	reading := release.Reading{}
	if pods := w.Target.Pods; len(pods) > 0 {
		var known bool
		if reading, known = w.readings[pods[0].Revision]; !known {
			reading.Values = []float64{100}
		}
	}
	for range w.Canary.Spec.Analysis.Metrics {
		result.Readings = append(result.Readings, reading)
	}
	return result
}

func (w *world) command(action v1beta1.Action, revision v1beta1.Revision) {
	w.commands++
	name := fmt.Sprint("c", w.commands)
	w.Commands = append(w.Commands, release.Command{UID: types.UID(name), Name: name, Action: action, Revision: revision})
}

func (w *world) deleteCanary() { w.Canary.DeletionTimestamp = &metav1.Time{Time: w.Now} }
