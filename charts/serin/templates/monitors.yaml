{{- $name := include "serin.fullname" . }}
{{- $labels := include "serin.selector" (list . "controller") | fromYaml | toJson }}
{{- with .Values.serviceMonitor }}
{{- if .enabled }}
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}, namespace: {{ $.Release.Namespace }}, labels: {{ $labels }}}
spec:
  selector: {{ $labels }}
  ports: [{name: http, port: 8080, targetPort: http}]
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: {{ $name }}, namespace: {{ .namespace | default $.Release.Namespace }}, labels: {{ toJson .labels }}}
spec:
  namespaceSelector: {matchNames: [{{ $.Release.Namespace }}]}
  selector: {matchLabels: {{ $labels }}}
  endpoints: [{port: http, honorLabels: {{ .honorLabels }}}]
{{- end }}
{{- end }}
{{- with .Values.podMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {name: {{ $name }}, namespace: {{ .namespace | default $.Release.Namespace }}, labels: {{ toJson .additionalLabels }}}
spec:
  namespaceSelector: {matchNames: [{{ $.Release.Namespace }}]}
  selector: {matchLabels: {{ $labels }}}
  podMetricsEndpoints: [{port: http, interval: {{ .interval }}, honorLabels: {{ .honorLabels }}}]
{{- end }}
{{- end }}
