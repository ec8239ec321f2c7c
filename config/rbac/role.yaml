---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: serin
rules:
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - secrets
  - services
  verbs:
  - get
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - daemonsets
  - deployments
  - statefulsets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - flagger.app
  resources:
  - alertproviders
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - flagger.app
  resources:
  - metrictemplates
  verbs:
  - get
- apiGroups:
  - serving.knative.dev
  resources:
  - services
  verbs:
  - get
