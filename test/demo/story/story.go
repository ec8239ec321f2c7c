// Package story is what the demo shows: an adoption, a promotion and a rollback under load.
package story

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	flagger "github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/test/lab"
	"github.com/serin-dev/serin/test/lab/chart"
	"github.com/serin-dev/serin/test/lab/install"
	"github.com/serin-dev/serin/test/lab/load"
)

const (
	// Namespace is where the story happens.
	Namespace = "demo"
	// Gateway is the node port of the Gateway in examples/demo.
	Gateway = lab.NodeIP + ":30990"

	name     = "shop"
	patience = 4 * time.Minute
)

type story struct {
	lab     *lab.Lab
	screen  *screen
	traffic *load.Run
}

// Play tells the story on out, with a client that calls until ctx ends.
// It returns an error if anything ends otherwise than it should.
func Play(ctx context.Context, l *lab.Lab, out io.Writer) error {
	s := &story{lab: l, screen: &screen{out: out, start: time.Now()}}
	if err := s.play(ctx); err != nil {
		return fmt.Errorf("%w\n%s", err, l.Describe(Namespace))
	}
	return nil
}

func (s *story) play(ctx context.Context) error {
	s.screen.chapter("Helm installs Serin. There is no gateway and no Prometheus for it to use")
	if err := s.install(ctx); err != nil {
		return err
	}
	s.screen.chapter("Serin provisions a gateway, and adopts a gRPC service at v1 (examples/demo)")
	if err := s.adopt(ctx); err != nil {
		return err
	}

	s.screen.chapter("A client sends 100 calls a second, and a healthy v2 is pushed")
	good, err := s.release(ctx, lab.Version{Name: "v2"}, flagger.PhaseSucceeded)
	if err != nil {
		return err
	}
	s.screen.chapter("v3 is pushed. It answers half its calls with Internal, under HTTP 200")
	bad, err := s.release(ctx, lab.Version{Name: "v3", GRPCFailures: 0.5, InTrailers: true}, flagger.PhaseFailed)
	if err != nil {
		return err
	}

	s.screen.chapter("What the client counted")
	s.screen.total("v2 promoted:   ", "v2", good)
	s.screen.total("v3 rolled back:", "v3", bad)
	if failures := s.traffic.Report().Failures(); failures.Share("v3") != 1 {
		return fmt.Errorf("v3 should have failed calls, and nothing else: %s", failures)
	}
	return nil
}

func (s *story) install(ctx context.Context) error {
	traefik, err := install.Program(ctx, "traefik")
	if err != nil {
		return err
	}
	proxy, err := s.lab.LoadImage(traefik)
	if err != nil {
		return err
	}
	if _, err := s.lab.CreateManifest(ctx, Namespace, "{apiVersion: v1, kind: Namespace, metadata: {name: "+Namespace+"}}"); err != nil {
		return err
	}
	// The lab has the CRDs already, as a cluster that ran Flagger would.
	return chart.Install(ctx, s.lab, Namespace, "--take-ownership", "--force-conflicts", "--set", "gateway.enabled=true,gateway.proxyImage="+proxy)
}

func (s *story) adopt(ctx context.Context) error {
	root, err := lab.Root()
	if err != nil {
		return err
	}
	var manifest string
	for _, file := range []string{"gateway.yaml", "deployment.yaml", "canary.yaml"} {
		text, err := os.ReadFile(filepath.Join(root, "examples", "demo", file))
		if err != nil {
			return err
		}
		manifest += "\n---\n" + string(text)
	}
	if _, err := s.lab.CreateManifest(ctx, Namespace, manifest); err != nil {
		return err
	}
	if _, err := s.follow(ctx, func(s lab.Status) bool { return s.Phase == flagger.PhaseInitialized }); err != nil {
		return err
	}
	target := load.Target{Address: Gateway, GRPC: true}
	if err := lab.AwaitAnswer(ctx, target); err != nil {
		return err
	}
	s.traffic, err = load.Start(ctx, target)
	return err
}

// release pushes a version, and returns what the client saw until the release ended.
func (s *story) release(ctx context.Context, version lab.Version, want flagger.Phase) (load.Report, error) {
	before, err := s.lab.ReadStatus(ctx, Namespace, name)
	if err != nil {
		return nil, err
	}
	pushed := time.Now()
	if err := s.lab.SetArgs(ctx, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name}}, version.Args()); err != nil {
		return nil, err
	}
	// The count goes on through the drain, since the proxy takes a moment to follow a rollback.
	end, err := s.follow(ctx, func(s lab.Status) bool {
		return s.Revisions.Target != before.Revisions.Target && s.Ended() && s.Release == nil
	})
	if err != nil {
		return nil, err
	}
	if end.Phase != want {
		return nil, fmt.Errorf("the release of %s is %s, want %s", version.Name, end.Phase, want)
	}
	return s.traffic.Report().Since(pushed), nil
}

// follow shows the Canary's progress until it is done.
func (s *story) follow(ctx context.Context, done func(lab.Status) bool) (status lab.Status, err error) {
	err = lab.Poll(ctx, patience, func() error {
		if status, err = s.lab.ReadStatus(ctx, Namespace, name); err != nil {
			return err
		}
		s.screen.progress(status, s.traffic)
		if !done(status) {
			return fmt.Errorf("the Canary is still %s", status)
		}
		return nil
	})
	return status, err
}
