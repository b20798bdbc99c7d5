{{- /* RBAC decides who may patch, but not what the patch says. This keeps spec.requests from naming anybody else. */}}
{{- /* A confined agent without the definitions installs nothing outside its namespaces. */}}
{{- if and .Values.rbac.admissionPolicy (or .Values.crds.install (not .Values.allowedNamespaces)) }}
{{- $name := printf "actor.%s" (include "plumbline.globalName" .) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "plumbline.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- if eq .Chart.Name "plumbline-agent" }}
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ quote .Release.Namespace }}
    {{- end }}
    resourceRules:
      - apiGroups: [plumbline.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [gitrepos, bundles, clusters]
  matchConditions:
    - name: has-requests
      expression: has(object.spec) && has(object.spec.requests)
  variables:
    - name: before
      expression: 'oldObject != null && has(oldObject.spec) && has(oldObject.spec.requests) ? oldObject.spec.requests : []'
  validations:
    # A request is the user's own, or is left exactly as it was. Restoring a backup creates
    # those of others, which is open to whoever could act in their names anyway.
    - expression: >-
        object.spec.requests.all(r, has(r.by) && r.by == request.userInfo.username || r in variables.before) ||
        oldObject == null && authorizer.group("").resource("users").check("impersonate").allowed()
      messageExpression: '"a new or changed entry of spec.requests must have by: " + request.userInfo.username'
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "plumbline.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
