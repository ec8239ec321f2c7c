// Package e2e tests Serin with real pods and real traffic, and counts failures at the client.
package e2e

import (
	"os"
	"testing"

	"github.com/serin-dev/serin/test/lab"
)

// cluster is shared by every test here. Each test keeps to a namespace and a controller of its own.
var cluster *lab.Lab

func TestMain(m *testing.M) {
	os.Exit(lab.RunTests(func(l *lab.Lab) int {
		cluster = l
		return m.Run()
	}))
}
