package kube

import (
	"hash/maphash"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// verdicts remembers what applied said lately. Most reconciles of a release ask
// again about the same versions, and comparing is their largest cost.
var (
	verdicts    = lru.New(4096)
	verdictSeed = maphash.MakeSeed()
)

type question struct {
	live    types.UID
	version string
	desired uint64
}

func isApplied(desired, live client.Object) bool {
	sum, ok := fingerprint(desired)
	if !ok || live.GetUID() == "" {
		return applied(desired, live)
	}
	asked := question{live.GetUID(), live.GetResourceVersion(), sum}
	if verdict, known := verdicts.Get(asked); known {
		return verdict.(bool)
	}
	verdict := applied(desired, live)
	verdicts.Add(asked, verdict)
	return verdict
}

func fingerprint(obj client.Object) (sum uint64, ok bool) {
	var data []byte
	var err error
	switch obj := obj.(type) {
	case message:
		data, err = obj.Marshal()
	case *unstructured.Unstructured:
		data, err = obj.MarshalJSON()
	default:
		return 0, false
	}
	return maphash.Bytes(verdictSeed, data), err == nil
}
