{{- /*
Helm never upgrades crds/, so the definitions are templates. Releases share them: a release leaves
out one that is newer than its own, or as new and somebody else's. The policy keeps Helm from
deleting a definition that a release leaves out, or that an uninstalled release held.
*/}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $live := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name | dig "metadata" "annotations" dict }}
{{- $ours := and (eq (get $live "meta.helm.sh/release-name") $.Release.Name) (eq (get $live "meta.helm.sh/release-namespace") $.Release.Namespace) }}
{{- $ahead := sub (get $crd.metadata.annotations "plumbline.dev/revision" | atoi) (get $live "plumbline.dev/revision" | atoi) }}
{{- if or (gt $ahead 0) (and $ours (eq $ahead 0)) }}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
