package api

import (
	"testing"

	lua "github.com/yuin/gopher-lua"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/test/lab"
)

func toLua(state *lua.LState, value any) lua.LValue {
	table := state.NewTable()
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			table.RawSetString(key, toLua(state, item))
		}
	case []any:
		for _, item := range value {
			table.Append(toLua(state, item))
		}
	case string:
		return lua.LString(value)
	case int64:
		return lua.LNumber(value)
	case float64:
		return lua.LNumber(value)
	case bool:
		return lua.LBool(value)
	default:
		return lua.LNil
	}
	return table
}

// argoHealth runs the example's script in Argo CD's own interpreter, with the base library alone.
func (r *shopRig) argoHealth(name string) string {
	r.Helper()
	example, err := lab.ParseYAML("", lab.ReadFile(r, "../../examples/gitops/argocd.yaml"))
	lab.Must(r, err)
	script := example[1].Object["data"].(map[string]any)["resource.customizations.health.flagger.app_Canary"].(string)
	var canary v1beta1.Canary
	cluster.Get(r, r.ns, name, &canary)
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&canary)
	lab.Must(r, err)

	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer state.Close()
	lua.OpenBase(state)
	state.SetGlobal("obj", toLua(state, fields))
	lab.Must(r, state.DoString(script))
	if health := state.Get(-1); state.GetField(health, "message").String() != "" {
		return state.GetField(health, "status").String()
	}
	return "a status with no message"
}

func TestArgoCDHealthFollowsARelease(t *testing.T) {
	r := newShopRig(t)
	r.adopt("shop", shopPauses)
	shopExpect(r, "the health when idle", r.argoHealth("shop"), "Healthy")
	r.push("shop", "shop:v2")
	r.awaitStage("shop", v1beta1.StageAnalysing)
	shopExpect(r, "the health in a release", r.argoHealth("shop"), "Progressing")
	r.command("shop", v1beta1.ActionAbort)
	r.awaitPhase("shop", v1beta1.PhaseFailed)
	shopExpect(r, "the health after a rollback", r.argoHealth("shop"), "Degraded")
	r.push("shop", "shop:v1")
	r.await("shop", "ready", func(c *v1beta1.Canary) bool { return c.Status.Condition(v1beta1.ConditionReady).Status == "True" })
	shopExpect(r, "the health after a revert in Git", r.argoHealth("shop"), "Healthy")

	r.controller.Kill()
	r.patchCanary("shop", "{progressDeadlineSeconds: 90}")
	shopExpect(r, "the health of an edit that no controller has seen", r.argoHealth("shop"), "Progressing")
	r.createCanary("new", "new", "web", shopPauses)
	shopExpect(r, "the health of a new Canary", r.argoHealth("new"), "Progressing")
}
