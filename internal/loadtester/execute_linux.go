package loadtester

import (
	"os/exec"
	"syscall"
)

// runWithChildren runs a command, and ends its process group when it exits or is killed.
func runWithChildren(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	// Until Wait reaps the leader, no other group can get its number.
	if awaitExit(cmd.Process.Pid) {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // It fails only if nothing is ours to end.
	}
	return cmd.Wait()
}

// awaitExit waits for a child to end without reaping it, and reports whether that worked.
func awaitExit(pid int) bool {
	const byPID = 1
	for {
		_, _, errno := syscall.Syscall6(syscall.SYS_WAITID, byPID, uintptr(pid), 0, syscall.WEXITED|syscall.WNOWAIT, 0, 0)
		if errno != syscall.EINTR {
			return errno == 0
		}
	}
}
