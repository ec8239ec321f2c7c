// Serin is a canary-release controller for Kubernetes, and its command line.
package main

import (
	"os"

	// The image has no certificates of its own. These are used only where the system has none.
	_ "golang.org/x/crypto/x509roots/fallback"

	"github.com/serin-dev/serin/internal/cli"
)

//go:generate go tool controller-gen rbac:roleName=serin paths=../../internal/... output:rbac:dir=../../config/rbac

func main() { os.Exit(cli.Main()) }
