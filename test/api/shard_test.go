package api

import (
	"fmt"
	"strings"
	"testing"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/test/lab"
)

func (r *shopRig) moveToShard(name, shard string) {
	r.Helper()
	cluster.PatchYAML(r, r.ns, fmt.Sprintf("{apiVersion: flagger.app/v1beta1, kind: Canary, metadata: {name: %s, labels: {shard: %s}}}", name, shard))
}

func (r *shopRig) awaitExported(name string, want bool) {
	r.Helper()
	lab.Eventually(r, func() error {
		metrics := r.metrics()
		if has := strings.Contains(metrics, `flagger_canary_status{name="`+name+`"`); metrics == "" || has != want {
			return fmt.Errorf("the controller has %s: %t, want %t", name, has, want)
		}
		return nil
	})
}

func TestAReleaseMovesBetweenShardsAndLosesNothing(t *testing.T) {
	first := newShopRig(t, "-shard-selector=shard!=b", "-enable-leader-election")
	second := *first
	second.controller = cluster.StartController(t, "-namespace="+first.ns, "-metrics-server=http://127.0.0.1:1", "-shard-selector=shard=b", "-enable-leader-election")
	first.adopt("shop", `{steps: [{weight: 20, pause: true}, {weight: 40, pause: true}], judge: {mode: "Off"}}`)
	first.push("shop", "shop:v2")
	before := first.awaitStage("shop", v1beta1.StageAnalysing).Status.Release
	second.awaitExported("shop", false)

	first.moveToShard("shop", "b")
	first.awaitExported("shop", false)
	second.awaitExported("shop", true)
	after := second.awaitStage("shop", v1beta1.StageAnalysing).Status.Release
	shopExpect(first, "the step's start", after.StepStartedAt.UnixMicro(), before.StepStartedAt.UnixMicro())
	shopExpect(first, "the weight", first.routedWeight("shop"), 20)
	shopExpect(first, "the target's pause", first.deployment("shop").Spec.Paused, true)

	// The shard that let go must not refuse the command as one for no Canary.
	shopExpect(first, "Resume", second.command("shop", v1beta1.ActionResume), "Done")
	second.await("shop", "at 40%", func(c *v1beta1.Canary) bool { return c.Status.CanaryWeight == 40 })
	first.moveToShard("shop", "a")
	second.awaitExported("shop", false)
	shopExpect(first, "Promote", first.command("shop", v1beta1.ActionPromote), "Done")
	history := first.awaitPhase("shop", v1beta1.PhaseSucceeded).Status.History
	shopExpect(first, "the number of endings, with the adoption", len(history), 2)
	shopExpect(first, "the primary", first.image("shop-primary"), "shop:v2")
}
