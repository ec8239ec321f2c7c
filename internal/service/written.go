package service

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/serin-dev/serin/internal/kube"
)

// written is what Serin, or Flagger before it, has written on a Service.
type written struct {
	any, serviceType    bool
	labels, annotations map[string]bool
	ports               map[portKey]bool
}

// managedFields is the part of a Service's field set that written needs.
type managedFields struct {
	Metadata struct {
		Labels      map[string]struct{} `json:"f:labels"`
		Annotations map[string]struct{} `json:"f:annotations"`
	} `json:"f:metadata"`
	Spec struct {
		Ports map[string]struct{} `json:"f:ports"`
		Type  *struct{}           `json:"f:type"`
	} `json:"f:spec"`
}

func writtenOn(svc *corev1.Service) written {
	w := written{labels: map[string]bool{}, annotations: map[string]bool{}, ports: map[portKey]bool{}}
	for _, entry := range svc.ManagedFields {
		var fields managedFields
		if entry.Manager != kube.Manager && entry.Manager != "flagger" || entry.FieldsV1 == nil ||
			json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) != nil {
			continue
		}
		w.any = true
		w.serviceType = w.serviceType || fields.Spec.Type != nil
		for path := range fields.Metadata.Labels {
			w.labels[strings.TrimPrefix(path, "f:")] = true
		}
		for path := range fields.Metadata.Annotations {
			w.annotations[strings.TrimPrefix(path, "f:")] = true
		}
		for path := range fields.Spec.Ports {
			var key portKey
			if json.Unmarshal([]byte(strings.TrimPrefix(path, "k:")), &key) == nil {
				w.ports[key] = true
			}
		}
	}
	return w
}
