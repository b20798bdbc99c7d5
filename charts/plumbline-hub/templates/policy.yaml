{{- /* RBAC cannot name namespaces by a prefix, so alone it would give the hub a token for any account. */}}
{{- if .Values.rbac.admissionPolicy }}
{{- $name := include "plumbline.globalName" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "plumbline.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ["", rbac.authorization.k8s.io, coordination.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [namespaces, secrets, serviceaccounts, serviceaccounts/token, roles, rolebindings, leases]
  matchConditions:
    - name: by-the-hub
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ include "plumbline.account" . }}"
  variables:
    - name: resource
      expression: request.resource.resource
    - name: home
      expression: 'variables.resource == "namespaces" ? request.name : request.namespace'
    # The leader's lease, the key of the web page's cookies, and the authority for artifacts.
    # A Secret of another type could be an account's token.
    - name: own
      expression: >-
        variables.home == "{{ .Release.Namespace }}" &&
        (variables.resource == "leases" || variables.resource == "secrets" && request.name in ["plumbline-session-key", "plumbline-artifact-ca"] &&
          request.operation != "DELETE" && dyn(object).type == "Opaque")
    # A join token's role is beside its ClusterRegistration, and concerns nothing else.
    - name: invitation
      expression: >-
        variables.resource in ["roles", "rolebindings"] && request.name.startsWith("plumbline-join-") &&
        (request.operation == "DELETE" || (variables.resource == "roles"
          ? dyn(object).rules.all(rule, rule.resources == ["clusterregistrations"])
          : dyn(object).roleRef.kind == "Role" && dyn(object).roleRef.name == request.name))
  validations:
    - expression: variables.home.startsWith("plumbline-cluster-") || variables.own || variables.invitation
      message: the hub writes this only in its clusters' namespaces, plumbline-cluster-*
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
