// Command image writes Serin's multi-architecture image to an archive, and can push it.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/serin-dev/serin/tools/image/oci"
)

func main() {
	out := flag.String("o", "dist/serin.oci.tar", "the archive to write")
	image := flag.String("name", "localhost/serin:dev", "the image's name")
	push := flag.Bool("push", false, "push it under that name, with the credentials of `docker login` or `podman login`")
	flag.Parse()
	if err := run(*out, *image, *push, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(out, image string, push bool, args []string) error {
	ref, err := name.ParseReference(image)
	if err != nil {
		return err
	}
	var binaries []oci.Binary
	for _, arg := range args {
		arch, path, ok := strings.Cut(arg, "=")
		if !ok {
			return fmt.Errorf("%q: name each binary as ARCH=PATH", arg)
		}
		binaries = append(binaries, oci.Binary{Arch: arch, Path: path})
	}
	index, err := oci.Index(binaries)
	if err != nil {
		return err
	}
	file, err := os.Create(out)
	if err != nil {
		return err
	}
	if err := errors.Join(oci.Archive(file, index, image), file.Close()); err != nil || !push {
		return err
	}
	return remote.WriteIndex(ref, index, remote.WithAuthFromKeychain(authn.DefaultKeychain))
}
