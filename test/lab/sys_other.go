//go:build !linux

package lab

import "syscall"

// The lab refuses to start on other systems. These let the tests that import it compile there.

const freezeSignal, thawSignal = syscall.Signal(0), syscall.Signal(0)

func dieWithParent() *syscall.SysProcAttr   { return nil }
func outliveParent() *syscall.SysProcAttr   { return nil }
func inNewNamespaces() *syscall.SysProcAttr { return nil }
