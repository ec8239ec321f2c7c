package logging_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/serin-dev/serin/internal/logging"
)

func TestOnlyATerminatingNamespaceIsCalmed(t *testing.T) {
	forbidden := func(causes ...metav1.StatusCause) error {
		err := apierrors.NewForbidden(corev1.Resource("events"), "shop", errors.New("refused"))
		err.ErrStatus.Details.Causes = causes
		return fmt.Errorf("writing: %w", err)
	}
	var line string
	root := logging.Calm(funcr.New(func(_, args string) { line = args }, funcr.Options{Verbosity: 1}))
	for name, logger := range map[string]logr.Logger{
		"plain": root, "named": root.WithName("events"), "with values": root.WithValues("a", 1), "deeper": root.WithCallDepth(1),
	} {
		for err, calmed := range map[error]bool{forbidden(metav1.StatusCause{Type: corev1.NamespaceTerminatingCause}): true, forbidden(): false} {
			line = ""
			logger.Error(err, "A write failed")
			if strings.Contains(line, `"level"=1`) != calmed || !strings.Contains(line, "refused") {
				t.Errorf("%s: got %s, want the debug level: %t", name, line, calmed)
			}
		}
	}
}
