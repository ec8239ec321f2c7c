package cli

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/alert"
	"github.com/serin-dev/serin/internal/controller/canary"
	"github.com/serin-dev/serin/internal/controller/gateway"
	"github.com/serin-dev/serin/internal/controller/policy"
	"github.com/serin-dev/serin/internal/hook"
	"github.com/serin-dev/serin/internal/kube"
	"github.com/serin-dev/serin/internal/lease"
	"github.com/serin-dev/serin/internal/metrics/check"
	"github.com/serin-dev/serin/internal/outbound"
	"github.com/serin-dev/serin/internal/telemetry"
)

const (
	// minWorkers is above Flagger's default, whose workers ran no releases.
	minWorkers = 16
	alertFlush = 5 * time.Second
)

// addReconcilers wires the controller's parts together. The function that it
// returns sends the alerts that are still queued.
func addReconcilers(ctx context.Context, mgr ctrl.Manager, flags *controllerFlags, lock *lease.Lock) (func(), error) {
	local, err := kube.NewCluster(mgr, flags.namespace)
	if err != nil {
		return nil, err
	}
	options, err := canaryOptions(ctx, mgr, local, flags, lock)
	if err != nil {
		return nil, err
	}
	if err := canary.Setup(ctx, mgr, options); err != nil {
		return nil, err
	}
	gateways := gateway.Options{ProxyImage: flags.proxyImage, AgentImage: flags.agentImage, Namespace: flags.namespace, Shard: flags.shard}
	if err := gateway.Setup(mgr, local, gateways); err != nil {
		return nil, err
	}
	policies := policy.Options{Shard: flags.shard, Provider: flags.provider, Router: flags.router}
	if err := policy.Setup(mgr, local, policies); err != nil {
		return nil, err
	}
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), alertFlush)
		defer cancel()
		options.Alerts.Shutdown(ctx)
	}, nil
}

func canaryOptions(ctx context.Context, mgr ctrl.Manager, local *kube.Cluster, flags *controllerFlags, lock *lease.Lock) (canary.Options, error) {
	guard, err := outbound.NewGuard(flags.outboundAllow)
	if err != nil {
		return canary.Options{}, fmt.Errorf("-outbound-allow: %w", err)
	}
	mesh, err := meshCluster(mgr, flags, lock)
	if err != nil {
		return canary.Options{}, fmt.Errorf("-kubeconfig-service-mesh: %w", err)
	}
	secrets := func(ctx context.Context, namespace, name string) (map[string][]byte, error) {
		var secret corev1.Secret
		err := local.Live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &secret)
		return secret.Data, err
	}
	// With one namespace watched, nothing outside it is used either.
	confined := flags.router.NoCrossNamespaceRefs || flags.namespace != ""
	recorder := kube.NewRecorder(local.Live)
	if err := mgr.Add(recorder); err != nil {
		return canary.Options{}, err
	}
	options := canary.Options{
		Cluster: local, Mesh: mesh, Shard: flags.shard, Workers: max(flags.workers, minWorkers),
		Provider: flags.provider, Workload: flags.workload, Router: flags.router, Lease: lock, Recorder: recorder,
		Hooks: &hook.Caller{Guard: guard, Secrets: secrets},
		Checker: check.New(check.Options{
			MetricsServer: flags.metricsServer, MeshProvider: flags.provider,
			NoCrossNamespaceRefs: confined, Guard: guard, Cluster: mgr.GetConfig(),
		}),
		Alerts: alert.NewDispatcher(alert.Config{
			Global: flags.alerts, NoCrossNamespaceRefs: confined, Guard: guard, Reader: local.Live, Secrets: secrets,
			OnFailure: func(c *v1beta1.Canary, err error) {
				mgr.GetLogger().Error(err, "A notification was not delivered", "canary", c.Name+"."+c.Namespace)
				recorder.Record(ctx, c, kube.Event{Type: corev1.EventTypeWarning, Reason: "NotificationFailed", Action: "Notify", Note: err.Error()})
			},
		}),
		Telemetry: telemetry.New(Version(), flags.provider),
	}
	return options, ctrlmetrics.Registry.Register(options.Telemetry)
}

// meshCluster returns the cluster that holds the routing objects, or nil for the local one.
func meshCluster(mgr ctrl.Manager, flags *controllerFlags, lock *lease.Lock) (*kube.Cluster, error) {
	if flags.meshKubeconfig == "" {
		return nil, nil
	}
	config, err := restConfig(flags, flags.meshKubeconfig, "")
	if err != nil {
		return nil, err
	}
	lock.Guard(config)
	remote, err := cluster.New(config, func(options *cluster.Options) {
		options.Scheme, options.Cache = kube.Scheme, kube.CacheOptions(config, flags.namespace)
	})
	if err != nil {
		return nil, err
	}
	if err := mgr.Add(remote); err != nil {
		return nil, err
	}
	return kube.NewCluster(remote, flags.namespace)
}
