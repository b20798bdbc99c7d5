{{/* The name of the release's objects. It leaves room for a suffix. */}}
{{- define "plumbline.name" -}}
{{- $name := printf "%s-%s" .Release.Name .Chart.Name -}}
{{- if or (contains .Chart.Name .Release.Name) (eq .Release.Name "plumbline") -}}
{{- $name = ternary .Chart.Name .Release.Name (eq .Release.Name "plumbline") -}}
{{- end -}}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 55 | trimSuffix "-" -}}
{{- end -}}

{{/* The name of objects outside the release's namespace, where the same release name may be in use twice. */}}
{{- define "plumbline.globalName" -}}
{{ include "plumbline.name" . }}.{{ .Release.Namespace }}
{{- end -}}

{{- define "plumbline.account" -}}
{{ .Values.serviceAccount.name | default (include "plumbline.name" .) }}
{{- end -}}

{{- define "plumbline.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "plumbline.labels" -}}
{{ include "plumbline.selector" . }}
app.kubernetes.io/part-of: plumbline
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* Metadata in the release's namespace. Takes root, and optionally suffix, labels and annotations. */}}
{{- define "plumbline.metadata" -}}
name: {{ print (include "plumbline.name" .root) (.suffix | default "") | quote }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- merge (include "plumbline.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 2 }}
{{- with .annotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{/* A role and its binding to the release's account. Takes root, name, rules, and a namespace unless it is cluster-wide. */}}
{{- define "plumbline.grant" }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ .name | quote }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "plumbline.labels" .root | nindent 4 }}
rules:
  {{- trim .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ .name | quote }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "plumbline.labels" .root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name | quote }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "plumbline.account" .root | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
