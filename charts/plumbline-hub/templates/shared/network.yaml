apiVersion: v1
kind: Service
metadata:
  {{- include "plumbline.metadata" (dict "root" . "annotations" .Values.service.annotations) | nindent 2 }}
spec:
  selector:
    {{- include "plumbline.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
    - {name: metrics, port: 9090, targetPort: metrics}
{{- with .Values.ingress }}
{{- if .enabled }}
{{- $host := required "ingress.enabled needs ingress.host" .host }}
{{- /* An Ingress for webhooks exposes no page, and a managed agent has none. */}}
{{- $page := not (or (eq (.path | default "/") "/webhook") ($.Values.hub).url) }}
{{- if and $page (not .tlsSecret) (not .tlsEndsElsewhere) }}
{{- fail "the Ingress has no TLS, so visitors would send their Kubernetes tokens in the clear; set ingress.tlsSecret, or ingress.tlsEndsElsewhere=true if a load balancer or the ingress controller already serves this host only over HTTPS" }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "plumbline.metadata" (dict "root" $ "annotations" .annotations) | nindent 2 }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: {{ .path | default "/" }}
            pathType: Prefix
            backend:
              service: {name: {{ include "plumbline.name" $ | quote }}, port: {name: http}}
{{- end }}
{{- end }}
