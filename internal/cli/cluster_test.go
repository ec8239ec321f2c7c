package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericclioptions"
)

func TestNoKubeconfigIsNoCluster(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "absent"))
	flags := genericclioptions.NewConfigFlags(false)
	if _, _, err := loadConfig(flags); err == nil || !strings.Contains(err.Error(), "no cluster to talk to") {
		t.Errorf("with no kubeconfig: got %v", err)
	}
	*flags.APIServer = "http://localhost:8080"
	if _, _, err := loadConfig(flags); err != nil {
		t.Errorf("with --server: %v", err)
	}
	const proxied = `{clusters: [{name: a, cluster: {server: "http://localhost:8080"}}], contexts: [{name: a, context: {cluster: a}}], current-context: a}`
	if err := os.WriteFile(os.Getenv("KUBECONFIG"), []byte(proxied), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, _, err := loadConfig(genericclioptions.NewConfigFlags(false)); err != nil {
		t.Errorf("with a kubeconfig that names that address: %v", err)
	}
}
