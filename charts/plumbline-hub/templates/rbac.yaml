{{- define "plumbline-hub.clusterRules" }}
- apiGroups: [plumbline.dev]
  resources: [gitrepos]
  verbs: [get, list, watch, update, patch]
- apiGroups: [plumbline.dev]
  resources: [clusters]
  verbs: [get, list, watch]
- apiGroups: [plumbline.dev]
  resources: [clustergroups]
  verbs: [list, watch]
# It patches a Bundle or a Cluster to end a pause whose time is up.
- apiGroups: [plumbline.dev]
  resources: [bundles]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [plumbline.dev]
  resources: [bundledeployments]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [plumbline.dev]
  resources: [histories]
  verbs: [get, list, create, update, delete]
- apiGroups: [plumbline.dev]
  resources: [bundledeployments/status]
  verbs: [patch]
- apiGroups: [plumbline.dev]
  resources: [gitrepos/status, clusters/status, bundles/status, bundledeployments/status]
  verbs: [update]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [agent]
  verbs: [get]
# It reads a GitRepo's credentials, and writes the copies that are shared.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, create, update, delete]
# It watches, each by its name, what a GitRepo allows downstreamResources to copy.
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [list, watch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
# A GitRepo that goes only because its definition does is not uninstalled.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [gitrepos.plumbline.dev]
  verbs: [get]
{{- if (.Values.artifacts).url }}
# It asks whose token a request for an artifact carries.
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
{{- end }}
{{- if not .Values.shard }}
# The main hub looks after the clusters. Each has a namespace, with an account and a heartbeat.
- apiGroups: [plumbline.dev]
  resources: [clusters, clustergroups/status, clusterregistrations/status]
  verbs: [update]
- apiGroups: [plumbline.dev]
  resources: [clusters]
  verbs: [patch]
- apiGroups: [plumbline.dev]
  resources: [clusterregistrations]
  verbs: [get, list, watch, delete]
- apiGroups: [""]
  resources: [namespaces, serviceaccounts]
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
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [agent]
  verbs: [patch, delete]
# Kubernetes lets the hub grant only rights that it holds. It holds this for agents.
- apiGroups: [plumbline.dev]
  resources: [clusterregistrations]
  verbs: [patch]
{{- end }}
{{- end }}

{{- define "plumbline-hub.electionRules" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [plumbline-hub{{ with .Values.shard }}-{{ . }}{{ end }}]
  verbs: [get, update]
{{- end }}

{{- if .Values.rbac.create }}
{{- include "plumbline.grant" (dict "root" . "name" (include "plumbline.globalName" .) "rules" (include "plumbline-hub.clusterRules" .)) }}
{{- include "plumbline.grant" (dict "root" . "name" (include "plumbline.name" .) "namespace" .Release.Namespace "rules" (include "plumbline-hub.electionRules" .)) }}
{{- end }}
