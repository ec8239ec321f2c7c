package main

import (
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func TestPushGivesEachArchitectureItsBinary(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	dir, image := t.TempDir(), strings.TrimPrefix(server.URL, "http://")+"/serin:test"
	t.Setenv("DOCKER_CONFIG", dir)
	var args []string
	for _, arch := range []string{"amd64", "arm64"} {
		must(os.WriteFile(filepath.Join(dir, arch), []byte("built for "+arch), 0o600))
		args = append(args, arch+"="+filepath.Join(dir, arch))
	}
	must(run(filepath.Join(dir, "serin.tar"), image, true, args))

	ref, err := name.ParseReference(image)
	must(err)
	pulled, err := remote.Image(ref, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: "arm64"}))
	must(err)
	config, err := pulled.ConfigFile()
	must(err)
	files, err := io.ReadAll(mutate.Extract(pulled))
	must(err)
	if config.Config.User != "10001:10001" || !strings.Contains(string(files), "built for arm64") {
		t.Errorf("the arm64 image runs as %q, or has another binary", config.Config.User)
	}
}
