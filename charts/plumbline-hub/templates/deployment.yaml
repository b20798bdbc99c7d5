{{- $args := list }}
{{- with .Values.shard }}
{{- $args = append $args (print "--shard=" .) }}
{{- end }}
{{- $ports := list }}
{{- $volumes := list }}
{{- with (.Values.artifacts).url }}
{{- $args = concat $args (list (print "--artifact-url=" .) "--artifact-listen=:8443") }}
{{- $ports = append $ports (dict "name" "artifacts" "containerPort" 8443) }}
{{- with $.Values.artifacts.tlsSecret }}
{{- $args = append $args "--artifact-tls-dir=/etc/plumbline/artifact-tls" }}
{{- $volumes = append $volumes (dict "name" "artifact-tls" "secret" (dict "secretName" .)) }}
{{- end }}
{{- end }}
{{- /* The hub always holds a lease, so old and new pods may overlap. */}}
{{ include "plumbline.deployment" (dict "root" . "own" (dict "command" "hub" "strategy" "RollingUpdate" "args" $args "ports" $ports "volumes" $volumes)) }}
