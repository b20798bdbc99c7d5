{{- if or .Values.hub.ca .Values.cluster.values }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "plumbline.metadata" (dict "root" .) | nindent 2 }}
data:
  {{- with .Values.hub.ca }}
  hub-ca.pem: {{ quote . }}
  {{- end }}
  {{- with .Values.cluster.values }}
  cluster-values.yaml: {{ toYaml . | quote }}
  {{- end }}
{{- end }}
{{- with .Values.hub.token }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "plumbline.metadata" (dict "root" $ "suffix" "-join") | nindent 2 }}
data:
  token: {{ b64enc . }}
{{- end }}
