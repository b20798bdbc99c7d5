{{- define "plumbline-hub.clusterRules" }}
- apiGroups: [plumbline.dev]
  resources: [gitrepos]
  verbs: [get, list, watch, update, patch]
- apiGroups: [plumbline.dev]
  resources: [clusters]
  verbs: [get, list, watch, update]
- apiGroups: [plumbline.dev]
  resources: [clustergroups]
  verbs: [list, watch]
- apiGroups: [plumbline.dev]
  resources: [bundles]
  verbs: [get, list, watch, create, delete]
- apiGroups: [plumbline.dev]
  resources: [bundledeployments]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [plumbline.dev]
  resources: [bundledeployments/status]
  verbs: [patch]
# Kubernetes lets the hub grant only rights that it holds. It holds patch for joining agents.
- apiGroups: [plumbline.dev]
  resources: [clusterregistrations]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [plumbline.dev]
  resources: [gitrepos/status, clusters/status, clustergroups/status, bundles/status, bundledeployments/status, clusterregistrations/status]
  verbs: [update]
# Each cluster has a namespace, with an account and a heartbeat.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, create, delete]
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [create, delete]
- apiGroups: [""]
  resources: [serviceaccounts/token]
  verbs: [create]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  verbs: [create, delete]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list, watch, create]
# It holds patch for agents.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [agent]
  verbs: [get, patch, delete]
# It reads a GitRepo's credentials, and writes the copies that are shared. It holds list and watch for agents.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
# A GitRepo that goes only because its definition does is not uninstalled.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [gitrepos.plumbline.dev]
  verbs: [get]
{{- end }}

{{- define "plumbline-hub.electionRules" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [plumbline-hub{{ with .Values.shard }}-{{ . }}{{ end }}]
  verbs: [get, update]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
{{- end }}

{{- if .Values.rbac.create }}
{{- include "plumbline.grant" (dict "root" . "name" (include "plumbline.globalName" .) "rules" (include "plumbline-hub.clusterRules" .)) }}
{{- include "plumbline.grant" (dict "root" . "name" (include "plumbline.name" .) "namespace" .Release.Namespace "rules" (include "plumbline-hub.electionRules" .)) }}
{{- end }}
