// Command tool runs one of the lab's pinned programs, installing it first if need be:
//
//	go run ./test/lab/tool helm version
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/serin-dev/serin/test/lab/install"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 0 {
		return errors.New("usage: tool PROGRAM [ARG...]")
	}
	path, err := install.Program(context.Background(), args[0])
	if err != nil {
		return err
	}
	return syscall.Exec(path, args, os.Environ())
}
