package loadtester

import (
	"context"
	"errors"
	"os/exec"
	"time"
)

const maxOutput = 64 << 10

// execute returns work that runs a program and keeps the end of its output.
func execute(program string, args ...string) work {
	return func(ctx context.Context) (string, error) {
		var output tail
		cmd := exec.CommandContext(ctx, program, args...)
		cmd.Stdout, cmd.Stderr = &output, &output
		cmd.WaitDelay = time.Second
		err := runWithChildren(cmd)
		switch {
		case ctx.Err() != nil:
			err = ctx.Err()
		case errors.Is(err, exec.ErrWaitDelay):
			err = nil // It succeeded, and a child that left the group still holds its output.
		}
		return string(output), err
	}
}

type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-maxOutput):]
	return len(p), nil
}
