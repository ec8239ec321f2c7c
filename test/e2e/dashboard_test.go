package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	flagger "github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/test/lab"
)

func TestDashboardInChromium(t *testing.T) {
	t.Parallel()
	app := cluster.HTTPApp(t)
	app.Deployment.Spec.Replicas = new(int32(1))
	analysis := &app.Canary.Spec.Analysis
	analysis.StepWeights, analysis.Threshold = nil, 100
	lab.Must(t, yaml.UnmarshalStrict([]byte(`[{weight: 10, duration: 10s}, {weight: 25, pause: true}, {weight: 50, duration: 5m}]`), &analysis.Steps))
	viewer, operator := cluster.DashboardTokens(t, app.Namespace)
	browser := cluster.StartBrowser(t)
	browser.Emulate(1200, 900, "light")
	browser.Open(cluster.StartDashboard(t, "--require-token"))
	signIn := func(token string) {
		t.Helper()
		browser.Await("#token:focus", "")
		browser.Paste(token)
		browser.Press(lab.KeyEnter)
	}

	signIn("made-up")
	browser.Await(".sign-in", "refused that token")
	signIn(viewer)
	browser.Await(".empty", "No Canary in "+app.Namespace)
	app.Start()
	lab.Load(t, app.Gateway())
	app.Push(lab.Version{Name: "<b>v2</b>", HTTPFailures: 0.003, Latency: 20 * time.Millisecond})
	browser.Await(".fleet tbody", "Progressing")

	// By keyboard alone: search, and open the match.
	browser.Press("/shopping")
	browser.Await(".empty", "No Canary matches")
	browser.Press(strings.Repeat(lab.KeyBackspace, 4) + lab.KeyEnter)
	browser.Await("#diff ins", "-version=<b>v2</b>")
	browser.Await("#diff del", "-version=v1")
	browser.Await(".timeline .current", "25%, until resumed")
	browser.Await("#split .canary", "1 of 1 pods")
	browser.Await("#checks", "request-success-rate")
	browser.Await("#verdict table", "Failed")
	browser.AwaitScript(`[...document.querySelectorAll(".plot")].filter((plot) => plot.querySelector(".canary circle") && plot.querySelector(".primary circle")).length === 2`)
	browser.Await("button:disabled", "Abort")

	browser.Click("#sign-out")
	signIn(operator)
	browser.Await("button:enabled", "Abort")
	dashboardLooks(t, app, browser)

	browser.Click("[data-action=Resume]")
	browser.Await(".timeline .current", "50%")
	browser.Click("[data-action=Abort]")
	browser.Await("dialog :focus", "Cancel")
	browser.Press(lab.KeyTab + lab.KeyEnter)
	browser.Await("#toast", "Rolling back")
	app.AwaitEnd(flagger.PhaseFailed)
	browser.Await("#history", "An Abort command ended it")
	if faults := browser.Faults(); len(faults) > 0 {
		t.Errorf("the console has errors: %q", faults)
	}
}

// dashboardLooks checks both themes and a phone. With SERIN_SCREENSHOTS it lets
// the plots fill, and saves each look in that directory.
func dashboardLooks(t *testing.T, app *lab.App, browser *lab.Browser) {
	t.Helper()
	dir := os.Getenv("SERIN_SCREENSHOTS")
	if dir != "" {
		app.Await("ten windows", func(s lab.Status) bool { return len(s.Judge.Recent) >= 10 })
	}
	for _, look := range []struct {
		name, scheme, background string
		width, height            int
	}{
		{"phone", "light", "rgb(246, 245, 241)", 360, 2200},
		{"dark", "dark", "rgb(18, 19, 22)", 1200, 1300},
		{"dashboard", "light", "rgb(246, 245, 241)", 1200, 960},
	} {
		browser.Emulate(look.width, look.height, look.scheme)
		browser.AwaitScript("getComputedStyle(document.body).backgroundColor === arguments[0]", look.background)
		browser.AwaitScript("document.documentElement.scrollWidth <= innerWidth")
		if dir != "" {
			lab.Must(t, os.WriteFile(filepath.Join(dir, look.name+".png"), browser.Screenshot(), 0o644))
		}
	}
}
