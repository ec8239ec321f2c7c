# There is no Service and no `replicas` here. Serin writes both, and Helm's
# server-side apply would conflict with it.
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}}
    spec:
      containers:
        - name: shop
          image: {{ quote .Values.image }}
          args: {{ toJson .Values.args }}
          ports: [{name: http, containerPort: 8080}]
          readinessProbe: {httpGet: {path: /ready, port: http}, periodSeconds: 2, timeoutSeconds: 10}
---
apiVersion: flagger.app/v1beta1
kind: Canary
metadata: {name: {{ .Release.Name }}}
spec:
  provider: {{ .Values.provider }}
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ .Release.Name }}}
  service:
    port: 80
    targetPort: http
    monitor: {port: http}
  analysis: {{ toJson .Values.analysis }}
