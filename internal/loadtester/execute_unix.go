//go:build unix

package loadtester

import (
	"os/exec"
	"syscall"
)

// cancelWithChildren ends a shell's whole pipeline, not only the shell.
func cancelWithChildren(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
