//go:build !linux

package lab

import "syscall"

// The lab refuses to start on other systems. These let the tests that import it compile there.

func dieWithParent() *syscall.SysProcAttr   { return nil }
func outliveParent() *syscall.SysProcAttr   { return nil }
func inNewNamespaces() *syscall.SysProcAttr { return nil }
