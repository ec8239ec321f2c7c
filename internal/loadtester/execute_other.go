//go:build !linux

package loadtester

import "os/exec"

// runWithChildren ends only the command itself outside Linux.
func runWithChildren(cmd *exec.Cmd) error { return cmd.Run() }
