package lab

import "syscall"

const freezeSignal, thawSignal = syscall.SIGSTOP, syscall.SIGCONT

// dieWithParent also gives the child a process group of its own, which Ctrl-C does not reach.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}

func outliveParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true}
}

func inNewNamespaces() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Pdeathsig:    syscall.SIGKILL,
		Setsid:       true,
		Cloneflags:   syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS,
		Unshareflags: syscall.CLONE_NEWNS, // unlike a clone flag, this also makes every mount private
	}
}
