{{- with .Values.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "plumbline.metadata" (dict "root" $ "labels" .labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "plumbline.selector" $ | nindent 6 }}
  endpoints:
    - {port: metrics, interval: {{ .interval }}}
{{- end }}
{{- end }}
{{- with .Values.alerts }}
{{- if .enabled }}
{{- /* The file selects the job that bears the chart's name. Each release watches only its own pods. */}}
{{- $own := printf "job=%q,namespace=%q" (include "plumbline.name" $) $.Release.Namespace }}
{{- $groups := ($.Files.Get "files/alerts.yaml" | replace (printf "job=%q" $.Chart.Name) $own | fromYaml).groups }}
{{- range $group := $groups }}
{{- $rules := list }}
{{- range $group.rules }}
{{- if not (has .alert $.Values.alerts.disabled) }}
{{- $rules = append $rules . }}
{{- end }}
{{- end }}
{{- $_ := set $group "rules" $rules }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "plumbline.metadata" (dict "root" $ "labels" .labels) | nindent 2 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
{{- end }}
{{- with .Values.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "plumbline.metadata" (dict "root" $ "suffix" "-grafana" "labels" .labels "annotations" .annotations) | nindent 2 }}
data:
  {{ $.Chart.Name }}.json: |
    {{- $.Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
