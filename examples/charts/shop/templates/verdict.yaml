apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ .Release.Name }}-verdict}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ .Release.Name }}-verdict}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .Values.viewerRole.kind }}, name: {{ .Values.viewerRole.name }}}
subjects: [{kind: ServiceAccount, name: {{ .Release.Name }}-verdict, namespace: {{ .Release.Namespace }}}]
---
# Helm waits for a hook Job, so give it time: helm upgrade --timeout 30m.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-verdict
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  template:
    spec:
      serviceAccountName: {{ .Release.Name }}-verdict
      restartPolicy: Never
      containers:
        - name: wait
          image: {{ quote .Values.serinImage }}
          args: [wait, {{ .Release.Name }}, -n, {{ .Release.Namespace }}]
