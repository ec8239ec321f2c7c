# Stand-ins for Keptn's two kinds: their names and version, with no schema.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: keptnmetrics.metrics.keptn.sh}
spec:
  group: metrics.keptn.sh
  names: {kind: KeptnMetric, plural: keptnmetrics}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: analyses.metrics.keptn.sh}
spec:
  group: metrics.keptn.sh
  names: {kind: Analysis, plural: analyses}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
