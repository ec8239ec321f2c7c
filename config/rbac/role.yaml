---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: serin
rules:
- apiGroups:
  - ""
  resources:
  - secrets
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
  - flagger.app
  resources:
  - alertproviders
  verbs:
  - get
  - list
  - watch
