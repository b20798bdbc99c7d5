{{- $v := .Values }}
{{- $args := list (print "--concurrency=" (int $v.concurrency)) }}
{{- $env := list }}
{{- $volumes := list }}
{{- if gt (int $v.replicas) 1 }}
{{- $args = append $args "--leader-elect" }}
{{- end }}
{{- if $v.requireServiceAccount }}
{{- $args = append $args "--require-service-account" }}
{{- end }}
{{- range $v.allowedNamespaces }}
{{- $args = append $args (print "--allowed-namespace=" .) }}
{{- end }}

{{- /* The repository is flags. As a GitRepo of this release, it would be uninstalled with it. */}}
{{- with $v.repo }}
{{- if .url }}
{{- if $v.hub.url }}
{{- fail "repo.url and hub.url exclude each other: a hub says what its agents deploy" }}
{{- end }}
{{- if regexMatch "^(?i:https?)://[^/]*@|^[a-zA-Z]+://[^/]*:[^/]*@" .url }}
{{- fail "repo.url holds credentials, which would show in the pod's arguments; put them in a Secret, and name it in repo.secret.name" }}
{{- end }}
{{- $args = concat $args (list (print "--repo=" .url) (print "--name=" (.name | default $.Release.Name))) }}
{{- range $flag, $value := dict "branch" .branch "revision" .revision "target-namespace" .targetNamespace "service-account" .serviceAccount "decryption-secret" .decryptionSecretName "helm-repo-url-regex" .helmSecret.urlRegex "correct-drift" .correctDrift "keep-resources" .keepResources "paused" .paused "allow-empty" .allowEmpty "force-sync-generation" (int64 .forceSyncGeneration) }}
{{- if $value }}
{{- $args = append $args (printf "--%s=%v" $flag $value) }}
{{- end }}
{{- end }}
{{- range .paths }}
{{- $args = append $args (print "--path=" .) }}
{{- end }}
{{- range .allowedDownstreamResources }}
{{- if and (eq .kind "Secret") (has .name (list $v.repo.secret.name $v.repo.helmSecret.name)) }}
{{- fail (printf "repo.allowedDownstreamResources: Secret %s holds the repository's credentials, and is never copied" .name) }}
{{- end }}
{{- $args = append $args (printf "--allow-downstream-resource=%s/%s" .kind .name) }}
{{- end }}
{{- with .secret.name }}
{{- $volumes = append $volumes (dict "name" "git" "secret" (dict "secretName" .)) }}
{{- if $v.repo.secret.githubApp }}
{{- $args = append $args "--github-app-key-file=/etc/plumbline/git/github_app_private_key" }}
{{- $env = append $env (dict "name" "PLUMBLINE_GITHUB_APP_ID" "valueFrom" (dict "secretKeyRef" (dict "name" . "key" "github_app_id"))) }}
{{- $env = append $env (dict "name" "PLUMBLINE_GITHUB_APP_INSTALLATION_ID" "valueFrom" (dict "secretKeyRef" (dict "name" . "key" "github_app_installation_id"))) }}
{{- else if regexMatch "^(?i:https?)://" $v.repo.url }}
{{- $args = append $args "--git-token-file=/etc/plumbline/git/password" }}
{{- $env = append $env (dict "name" "PLUMBLINE_GIT_USERNAME" "valueFrom" (dict "secretKeyRef" (dict "name" . "key" "username" "optional" true))) }}
{{- else }}
{{- $args = concat $args (list "--ssh-key-file=/etc/plumbline/git/ssh-privatekey" "--known-hosts-file=/etc/plumbline/git/known_hosts") }}
{{- end }}
{{- end }}
{{- if and .secret.githubApp (not .secret.name) }}
{{- fail "repo.secret.githubApp needs repo.secret.name" }}
{{- end }}
{{- /* An upgrade with --reuse-values has no repo.verify. */}}
{{- with .verify }}
{{- if .secretName }}
{{- $volumes = append $volumes (dict "name" "signers" "secret" (dict "secretName" .secretName)) }}
{{- $args = concat $args (list "--verify-keys=/etc/plumbline/signers" (print "--verify-mode=" (.mode | default "Commit"))) }}
{{- else if .mode }}
{{- fail "repo.verify.mode needs repo.verify.secretName" }}
{{- end }}
{{- end }}
{{- with .helmSecret.name }}
{{- $_ := required "repo.helmSecret.name needs repo.helmSecret.urlRegex, which says where its credentials may go" $v.repo.helmSecret.urlRegex }}
{{- $volumes = append $volumes (dict "name" "helm" "secret" (dict "secretName" .)) }}
{{- $args = append $args "--helm-password-file=/etc/plumbline/helm/password" }}
{{- $env = append $env (dict "name" "PLUMBLINE_HELM_USERNAME" "valueFrom" (dict "secretKeyRef" (dict "name" . "key" "username"))) }}
{{- end }}
{{- else if or .name .branch .revision .paths .targetNamespace .serviceAccount .decryptionSecretName .correctDrift .keepResources .paused .allowEmpty .allowedDownstreamResources .forceSyncGeneration .secret.name .secret.githubApp (.verify).secretName (.verify).mode .helmSecret.name }}
{{- fail "the values under repo need repo.url; a GitRepo object carries its own settings" }}
{{- end }}
{{- end }}

{{- with $v.hub }}
{{- if .url }}
{{- if and .token .existingSecret }}
{{- fail "hub.token and hub.existingSecret exclude each other" }}
{{- end }}
{{- if or $v.cluster.name $v.cluster.labels $v.cluster.values }}
{{- fail "the values under cluster have no effect with hub.url; edit the Cluster on the hub" }}
{{- end }}
{{- if $v.ingress.enabled }}
{{- fail "ingress.enabled has no effect with hub.url; a managed agent's page is on its hub" }}
{{- end }}
{{- $args = append $args (print "--hub-url=" .url) }}
{{- if .ca }}
{{- $args = append $args "--hub-ca-file=/etc/plumbline/config/hub-ca.pem" }}
{{- end }}
{{- if or .token .existingSecret }}
{{- /* The token is needed only once, so the pod must start without its Secret too. */}}
{{- $secret := .existingSecret | default (print (include "plumbline.name" $) "-join") }}
{{- $env = append $env (dict "name" "PLUMBLINE_HUB_TOKEN" "valueFrom" (dict "secretKeyRef" (dict "name" $secret "key" "token" "optional" true))) }}
{{- end }}
{{- else if or .token .ca .existingSecret }}
{{- fail "the values under hub need hub.url; use the whole output of 'plumbline cluster add'" }}
{{- end }}
{{- end }}

{{- with $v.cluster.name }}
{{- $args = append $args (print "--cluster-name=" .) }}
{{- end }}
{{- range $key, $value := $v.cluster.labels }}
{{- $args = append $args (printf "--cluster-label=%s=%s" $key $value) }}
{{- end }}
{{- if $v.cluster.values }}
{{- $args = append $args "--cluster-values-file=/etc/plumbline/config/cluster-values.yaml" }}
{{- end }}
{{- if or $v.hub.ca $v.cluster.values }}
{{- $volumes = append $volumes (dict "name" "config" "configMap" (dict "name" (include "plumbline.name" .))) }}
{{- end }}

{{- /* Recreate, because a single replica holds no lease, and must never overlap with its successor. */}}
{{- $own := dict "command" "agent" "strategy" "Recreate" "args" $args "env" $env "volumes" $volumes "checksum" (list $v.hub $v.cluster.values | toJson) }}
{{ include "plumbline.deployment" (dict "root" . "own" $own) }}
