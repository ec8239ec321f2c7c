//go:build !unix

package loadtester

import "os/exec"

// cancelWithChildren keeps the default where there are no process groups.
func cancelWithChildren(*exec.Cmd) {}
