//go:build !linux

package loadtester

import "os/exec"

// Outside Linux only the command itself is ended.

func startGroup(cmd *exec.Cmd) error { return cmd.Start() }

func endGroup(cmd *exec.Cmd) error { return cmd.Wait() }
