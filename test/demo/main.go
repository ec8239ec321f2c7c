// Command demo starts a real cluster, and releases a good and a bad version of a gRPC service in it.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/serin-dev/serin/test/demo/story"
	"github.com/serin-dev/serin/test/lab"
)

func main() {
	if !lab.Inside() {
		fmt.Println("Building Serin and starting a one-node cluster with Traefik and Prometheus. Ctrl-C ends it all.")
	}
	os.Exit(lab.Run(func(l *lab.Lab) int {
		if err := story.Play(context.Background(), l, os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, "demo:", err)
			return 1
		}
		return 0
	}))
}
