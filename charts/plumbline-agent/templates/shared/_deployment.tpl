{{/* The Deployment. Takes root, and as own the chart's command, strategy, args, env, ports, volumes and checksum. */}}
{{- define "plumbline.deployment" -}}
{{- $own := .own -}}
{{- with .root -}}
{{- $v := .Values -}}
{{- $cas := or $v.extraCAs.pem $v.extraCAs.configMap -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "plumbline.metadata" (dict "root" .) | nindent 2 }}
spec:
  replicas: {{ $v.replicas }}
  strategy:
    type: {{ $own.strategy }}
  selector:
    matchLabels:
      {{- include "plumbline.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "plumbline.labels" . | fromYaml) $v.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- /* These files are read once, so a change must replace the pods. */}}
        plumbline.dev/checksum: {{ print $v.extraCAs.pem ($own.checksum | default "") | sha256sum | quote }}
        {{- with $v.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "plumbline.account" . | quote }}
      {{- /* A Service's variables would start with PLUMBLINE_, as settings do. */}}
      enableServiceLinks: false
      securityContext:
        {{- toYaml $v.podSecurityContext | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $v $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- if $v.topologySpreadConstraints }}
      topologySpreadConstraints: {{ toJson $v.topologySpreadConstraints }}
      {{- else if gt (int $v.replicas) 1 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "plumbline.selector" . | nindent 14 }}
      {{- end }}
      containers:
        - name: {{ $own.command }}
          image: "{{ $v.image.repository }}:{{ $v.image.tag | default .Chart.AppVersion }}{{ with $v.image.digest }}@{{ . }}{{ end }}"
          imagePullPolicy: {{ $v.image.pullPolicy }}
          args:
            - {{ $own.command }}
            - --namespace={{ .Release.Namespace }}
            - --listen=:8080
            - --metrics-listen=:9090
            - --cache-dir=/var/cache/plumbline
            - --poll-interval={{ $v.pollInterval }}
            - --log-level={{ $v.log.level }}
            - --log-format={{ $v.log.format }}
            {{- /* The kubelet would expand $(NAME), and turn $$ into $. */}}
            {{- range $own.args }}
            - {{ replace "$" "$$" . | quote }}
            {{- end }}
            {{- range $v.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- if dig "limits" "memory" "" ($v.resources | default dict) }}
            - name: GOMEMLIMIT
              valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}
            {{- end }}
            {{- if $cas }}
            - {name: SSL_CERT_DIR, value: /etc/plumbline/ca}
            {{- end }}
            {{- with $v.proxy.url }}
            - {name: HTTP_PROXY, value: {{ replace "$" "$$" . | quote }}}
            - {name: HTTPS_PROXY, value: {{ replace "$" "$$" . | quote }}}
            - {name: NO_PROXY, value: {{ prepend $v.proxy.noProxy "$(KUBERNETES_SERVICE_HOST)" | join "," | quote }}}
            {{- end }}
            {{- range concat ($own.env | default list) $v.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
            {{- range $own.ports }}
            - {{ toJson . }}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml $v.resources | nindent 12 }}
          securityContext:
            {{- toYaml $v.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: cache, mountPath: /var/cache/plumbline}
            {{- if $cas }}
            - {name: ca, mountPath: /etc/plumbline/ca, readOnly: true}
            {{- end }}
            {{- range $own.volumes }}
            - {name: {{ .name }}, mountPath: /etc/plumbline/{{ .name }}, readOnly: true}
            {{- end }}
            {{- range $v.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: cache
          emptyDir: {{ with $v.cache.sizeLimit }}{sizeLimit: {{ quote . }}}{{ else }}{}{{ end }}
        {{- if $cas }}
        - name: ca
          projected:
            sources:
              {{- if $v.extraCAs.pem }}
              - configMap: {name: {{ include "plumbline.name" . }}-ca}
              {{- end }}
              {{- with $v.extraCAs.configMap }}
              - configMap: {name: {{ quote . }}}
              {{- end }}
        {{- end }}
        {{- range concat ($own.volumes | default list) $v.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
{{- end -}}
{{- end -}}
