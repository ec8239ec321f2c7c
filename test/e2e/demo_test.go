package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/serin-dev/serin/test/demo/story"
)

func TestDemoTellsItsStory(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	err := story.Play(t.Context(), cluster, &out)
	t.Log(out.String())
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`weight 25%`,
		`verdict RolledBack: `,
		`v2 promoted: +0 of [1-9]\d+ calls failed`,
		`v3 rolled back: [1-9]\d* of \d+ calls failed .* 0 dropped`,
	} {
		if !regexp.MustCompile(want).MatchString(out.String()) {
			t.Errorf("the demo printed nothing like %q", want)
		}
	}
}
