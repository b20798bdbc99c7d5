{{- $args := list }}
{{- with .Values.shard }}
{{- $args = append $args (print "--shard=" .) }}
{{- end }}
{{- /* The hub always holds a lease, so old and new pods may overlap. */}}
{{ include "plumbline.deployment" (dict "root" . "own" (dict "command" "hub" "strategy" "RollingUpdate" "args" $args)) }}
