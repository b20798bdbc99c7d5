{{- /* A Service of its own, so that exposing it exposes neither the page nor the metrics. */}}
{{- with .Values.artifacts }}
{{- if .url }}
apiVersion: v1
kind: Service
metadata:
  {{- include "plumbline.metadata" (dict "root" $ "suffix" "-oci" "annotations" (.service).annotations) | nindent 2 }}
spec:
  type: {{ (.service).type | default "ClusterIP" }}
  selector:
    {{- include "plumbline.selector" $ | nindent 4 }}
  ports:
    - name: https
      port: {{ trimSuffix "/" .url | regexFind ":[0-9]+$" | trimPrefix ":" | default 443 }}
      targetPort: artifacts
      {{- with (.service).nodePort }}
      nodePort: {{ . }}
      {{- end }}
{{- else if or .tlsSecret (.service).annotations (.service).nodePort (ne ((.service).type | default "ClusterIP") "ClusterIP") }}
{{- fail "the values under artifacts need artifacts.url, the address at which agents reach the hub" }}
{{- end }}
{{- end }}
