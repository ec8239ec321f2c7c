// Serin is a canary-release controller for Kubernetes, and its command line.
package main

import (
	"os"

	"github.com/serin-dev/serin/internal/cli"
)

//go:generate go tool controller-gen rbac:roleName=serin paths=../../internal/... output:rbac:dir=../../config/rbac

func main() { os.Exit(cli.Main()) }
