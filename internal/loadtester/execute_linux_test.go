package loadtester

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/serin-dev/serin/internal/loadtester/load"
	"github.com/serin-dev/serin/test/lab"
)

func TestAShellsChildrenEndWithTheTask(t *testing.T) {
	for name, c := range map[string]struct {
		script string
		leaves bool
	}{
		"the caller leaves":                 {"cat <&4 | { echo >&3; cat; }", true},
		"the shell exits":                   {"cat <&4 >/dev/null 2>&1 & echo >&3", false},
		"the caller leaves after the shell": {"cat <&4 & echo >&3", true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The children hold one pipe open, and wait on the other until the test ends.
			alive, input := filepath.Join(t.TempDir(), "alive"), filepath.Join(t.TempDir(), "input")
			lab.Must(t, syscall.Mkfifo(alive, 0o600))
			lab.Must(t, syscall.Mkfifo(input, 0o600))
			feed, err := os.OpenFile(input, os.O_RDWR, 0)
			lab.Must(t, err)
			defer feed.Close()
			ctx, leave := context.WithCancel(t.Context())
			defer leave()
			s, answer := start(t, Config{AllowShell: true}), make(chan string, 1)
			go func() {
				answer <- post(ctx, s, "/", "right", metadata{"type": "bash", "cmd": "exec 4<" + input + " 3>" + alive + "; " + c.script})
			}()
			held, err := os.Open(alive) // Returns once the shell has the other end.
			lab.Must(t, err)
			defer held.Close()
			_, err = held.Read(make([]byte, 1)) // A child has started.
			lab.Must(t, err)
			want := "200 "
			if c.leaves {
				leave()
				want = "500 context canceled"
			}
			if got := <-answer; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			lab.Must(t, held.SetReadDeadline(time.Now().Add(lab.Patience)))
			if _, err := io.ReadAll(held); err != nil {
				t.Errorf("a child still runs: %v", err)
			}
		})
	}
}

// Flagger's load tester lets such children run to their end.
func TestATaskLastsAsLongAsItsChildren(t *testing.T) {
	for kind, redirection := range map[string]string{"bash": "", "cmd": ">/dev/null 2>&1"} {
		mark := filepath.Join(t.TempDir(), "mark")
		child := "{ until grep -q ') Z' /proc/$$/stat; do :; done; cat /dev/null; : >" + mark + "; } " + redirection + " &"
		task, err := newTask(metadata{"type": kind, "cmd": child}, load.Env{})
		lab.Must(t, err)
		_, err = task.work(t.Context())
		lab.Must(t, err)
		if _, err := os.Stat(mark); err != nil {
			t.Errorf("%s: the child did not outlive its shell: %v", kind, err)
		}
	}
}
