package workload

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/kube"
)

// Current returns the revision that a Canary's target has now, for a client
// that must not trust a status that may be behind. It is empty if the target
// or a part of it is missing. A Secret that the caller may not read is taken
// to be as the status last saw it, and named in assumed.
func Current(ctx context.Context, reader client.Reader, canary *v1beta1.Canary) (id v1beta1.Revision, assumed []string, err error) {
	s := scope{reader: reader, canary: canary}
	p, ok := kindOf(s).(*pods)
	if !ok {
		snapshot, err := Observe(ctx, reader, canary, Options{})
		if snapshot == nil {
			return "", nil, err
		}
		return snapshot.State.Target.Revision, nil, nil
	}
	target, err := kube.FindKind(ctx, reader, p.gvk(), canary.Namespace, canary.Spec.TargetRef.Name)
	if target == nil {
		return "", nil, err
	}
	template, digests := templateOf(target), map[string]string{}
	// The status has no map at all when the controller tracks no configuration.
	if canary.Status.TrackedConfigs == nil {
		return identify(template, digests), nil, nil
	}
	mandatory := references(template)
	for _, ref := range sortedRefs(mandatory) {
		switch obj, err := s.findConfig(ctx, ref.Kind, ref.Name); {
		case apierrors.IsForbidden(err) && ref.Kind == secretKind:
			if checksum, tracked := canary.Status.TrackedConfigs[ref.key()]; tracked {
				digests[ref.key()], assumed = checksum, append(assumed, ref.Name)
			}
		case err != nil, obj == nil && mandatory[ref]:
			return "", nil, err
		case obj != nil && isTracked(obj):
			digests[ref.key()] = s.configOf(ref, obj).digest()
		}
	}
	return identify(template, digests), assumed, nil
}
