package workload

import (
	"context"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/serin-dev/serin/internal/kube"
	"github.com/serin-dev/serin/internal/release"
)

func (p *pods) planTarget(ctx context.Context, want release.WorkloadWant, into *plan) {
	if p.target == nil {
		return
	}
	restores := want.Restore != "" && want.Restore != p.state.Target.Revision
	pauses := want.TargetPaused != nil && *want.TargetPaused != p.state.Target.Paused
	// Most passes edit nothing, and need not copy and compare the whole target.
	if restores || pauses || p.isDaemonSet() {
		edited := p.target.DeepCopy()
		spec := at(edited.Object, "spec")
		if restores {
			changes, err := p.restore(ctx, want, spec)
			if into.add(changes, err); err != nil {
				// Scaling up now could put a rejected revision to work.
				return
			}
		}
		if p.isDaemonSet() {
			parked := isParked(p.target)
			if want.TargetReplicas != nil {
				parked = *want.TargetReplicas == 0
			}
			park(at(spec, "template"), parked)
		} else if pauses {
			spec["paused"] = *want.TargetPaused
		}
		into.add(kube.Edit(p.target, edited), nil)
	}
	if !p.isDaemonSet() && want.TargetReplicas != nil && *want.TargetReplicas != p.state.Target.Desired {
		into.add(kube.Scale(p.target, *want.TargetReplicas), nil)
	}
}

// restore puts a stored revision's template into the target's spec, and
// returns the changes that give the user's configuration its content.
func (p *pods) restore(ctx context.Context, want release.WorkloadWant, spec object) ([]kube.Change, error) {
	r, err := p.store.load(ctx, want.Restore, p.live)
	if err != nil {
		return nil, err
	}
	var changes []kube.Change
	for _, c := range r.Configs {
		live, err := p.findConfig(ctx, c.Kind, c.Name)
		switch {
		case err != nil:
			return nil, err
		case live == nil:
			changes = append(changes, kube.Create(c.object(metav1.ObjectMeta{Namespace: p.canary.Namespace, Name: c.Name, Labels: c.Labels}))...)
		default:
			changes = append(changes, c.write(live, func(client.Object) {})...)
		}
	}
	template := clone(r.Template)
	addLabels(template, selectorOf(p.target))
	if !reflect.DeepEqual(canonical(template), canonical(templateOf(p.target))) {
		spec["template"] = template
	}
	return changes, nil
}
