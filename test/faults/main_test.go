//go:build faults

// Package faults breaks things around a release under load. Each test checks the verdict, what the
// status says, and what the client counted. docs/faults.md has the results.
package faults

import (
	"os"
	"testing"

	"github.com/serin-dev/serin/test/lab"
)

// cluster is shared by every test here. Each test keeps to a namespace and controllers of its own.
var cluster *lab.Lab

func TestMain(m *testing.M) {
	os.Exit(lab.RunTests(func(l *lab.Lab) int {
		cluster = l
		return m.Run()
	}))
}
