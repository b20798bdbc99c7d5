{{- define "plumbline-agent.ownRules" }}
# Records, credentials, and the credentials for a hub.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, update, patch, delete]
{{- if not .Values.hub.url }}
# What downstreamResources copies.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch]
{{- end }}
# The accounts that bundles name.
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [get, list, watch, impersonate]
# A GitRepo that goes only because its namespace does is not uninstalled.
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [{{ .Release.Namespace | quote }}]
  verbs: [get]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
- apiGroups: [plumbline.dev]
  resources: [gitrepos, bundledeployments]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [plumbline.dev]
  resources: [histories]
  verbs: [get, list, create, update, delete]
- apiGroups: [plumbline.dev]
  resources: [gitrepos/status, bundledeployments/status]
  verbs: [update, patch]
{{- end }}

{{- define "plumbline-agent.definitionRules" }}
# Nor is one that goes only because its definition does.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [gitrepos.plumbline.dev]
  verbs: [get]
{{- end }}

{{- if .Values.rbac.create }}
{{- $global := include "plumbline.globalName" . }}
{{- include "plumbline.grant" (dict "root" . "name" (include "plumbline.name" .) "namespace" .Release.Namespace "rules" (include "plumbline-agent.ownRules" .)) }}
{{- /* Only the deletion of a GitRepo object needs this, and whoever may not install definitions may not grant it either. */}}
{{- if or .Values.crds.install (not (or .Values.repo.url .Values.hub.url)) }}
{{- include "plumbline.grant" (dict "root" . "name" (print $global ".crd") "rules" (include "plumbline-agent.definitionRules" .)) }}
{{- end }}
{{- range .Values.allowedNamespaces | default (list "") }}
{{- include "plumbline.grant" (dict "root" $ "name" $global "namespace" . "rules" (toYaml $.Values.rbac.rules)) }}
{{- end }}
{{- end }}
