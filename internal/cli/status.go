package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/serin-dev/serin/internal/kube"
	"github.com/serin-dev/serin/internal/steer"
)

const watchInterval = 500 * time.Millisecond

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status NAME", Short: "Show a release: its steps, traffic, pods, checks and evidence"}
	watch := cmd.Flags().BoolP("watch", "w", false, "Keep the view up to date until interrupted")
	format := outputFlag(cmd)
	return onCanary(cmd, func(cmd *cobra.Command, c connection, key client.ObjectKey) error {
		out, last := cmd.OutOrStdout(), ""
		terminal := isTerminal(out) && *format == ""
		for {
			view, err := steer.Look(cmd.Context(), c, key)
			if cmd.Context().Err() != nil {
				return nil //nolint:nilerr // An interrupt is how a watch ends.
			}
			if err != nil {
				return err
			}
			frame, err := renderFrame(view, format, terminal)
			if err == nil && frame != last {
				_, err = fmt.Fprint(out, separator(*watch, terminal, last == "", format), frame)
			}
			if last = frame; err != nil || !*watch {
				return err
			}
			select {
			case <-cmd.Context().Done():
			case <-time.After(watchInterval):
			}
		}
	})
}

func renderFrame(view steer.View, format *outputFormat, terminal bool) (string, error) {
	if *format == "" {
		return view.Render(terminal && os.Getenv("NO_COLOR") == ""), nil
	}
	var frame bytes.Buffer
	view.Canary.SetGroupVersionKind(kube.KindOf(view.Canary))
	view.Canary.ManagedFields = nil
	err := format.print(&frame, view.Canary)
	return frame.String(), err
}

// separator goes ahead of a frame. Only a terminal is redrawn.
func separator(watch, terminal, first bool, format *outputFormat) string {
	switch {
	case watch && terminal:
		return "\x1b[H\x1b[2J"
	case first:
		return ""
	case *format == "yaml":
		return "---\n"
	}
	return "\n"
}

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}
