package loadtester

import (
	"os/exec"
	"syscall"
)

func startGroup(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd.Start()
}

// endGroup waits for a command, and kills what is left of its process group.
func endGroup(cmd *exec.Cmd) error {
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
