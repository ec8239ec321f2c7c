{{- define "serin.name" -}}
{{- .Values.nameOverride | default .Chart.Name -}}
{{- end -}}

{{/* The affinity in Flagger's own values calls this. */}}
{{- define "flagger.name" -}}
{{- include "serin.name" . -}}
{{- end -}}

{{- define "serin.fullname" -}}
{{- $name := include "serin.name" . -}}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{- .Values.fullnameOverride | default $joined | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{- define "serin.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (ternary (include "serin.fullname" .) "default" .Values.serviceAccount.create) -}}
{{- end -}}

{{- define "serin.image" -}}
{{- required "image.repository: no image is published, so build one with `make image PUSH=...` and name it here" .Values.image.repository -}}
:{{ .Values.image.tag | default .Chart.AppVersion -}}
{{- end -}}

{{/* Takes the root and a component. */}}
{{- define "serin.selector" -}}
{{- $root := index . 0 -}}
app.kubernetes.io/name: {{ include "serin.name" $root }}
app.kubernetes.io/instance: {{ $root.Release.Name }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end -}}

{{/* What the controller's and the dashboard's pods share. */}}
{{- define "serin.placement" -}}
{{- with .Values.image.pullSecret }}
imagePullSecrets: [{name: {{ quote . }}}]
{{- end }}
priorityClassName: {{ quote .Values.podPriorityClassName }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
affinity: {{ tpl (toYaml .Values.affinity) . | fromYaml | toJson }}
{{- end -}}

{{- define "serin.container" -}}
image: {{ include "serin.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
ports: [{name: http, containerPort: 8080}]
livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10, failureThreshold: 6}
readinessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10, periodSeconds: 5}
resources: {{ toJson .Values.resources }}
{{- if .Values.securityContext.enabled }}
securityContext: {{ toJson .Values.securityContext.context }}
{{- end }}
{{- end -}}

{{/* These often hold a token, so they stay out of the pod's spec. */}}
{{- define "serin.addresses" -}}
{{- $v := .Values -}}
{{- range $name, $value := dict "SLACK_URL" $v.slack.url "SLACK_PROXY_URL" $v.slack.proxyUrl "MSTEAMS_URL" $v.msteams.url "MSTEAMS_PROXY_URL" $v.msteams.proxyUrl "EVENT_WEBHOOK_URL" $v.eventWebhook }}
{{- if $value }}
{{ $name }}: {{ b64enc $value }}
{{- end }}
{{- end }}
{{- end -}}
