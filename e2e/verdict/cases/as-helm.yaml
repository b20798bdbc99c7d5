# What a chart can count on, because Helm does it.
cases:
  - name: revision-moves-on-after-a-failed-upgrade
    steps:
      - commit:
          fleet.yaml: {defaultNamespace: $NS, helm: {values: {tag: "1", key: fine}}}
          Chart.yaml: *chart
          templates/job.yaml: |
            apiVersion: batch/v1
            kind: Job
            metadata: {name: migrate-{{ .Release.Revision }}}
            spec: {template: {spec: {restartPolicy: Never, containers: [{name: migrate, image: "migrate:{{ .Values.tag }}"}]}}}
          templates/hook.yaml: |
            apiVersion: v1
            kind: ConfigMap
            metadata: {name: after, annotations: {helm.sh/hook: post-upgrade}}
            data: {"{{ .Values.key }}": x}
      - expect: in-sync
      - {change: fleet.yaml, set: {/helm/values: {tag: "2", key: not a key}}}
      - expect: error
      - {change: fleet.yaml, set: {/helm/values: {tag: "3", key: fine}}}
      - expect: in-sync
      - live: job/migrate-3

  - name: chart-sees-its-own-definitions-on-install
    steps:
      - commit:
          fleet.yaml: *in-namespace
          Chart.yaml: *chart
          crds/crd.yaml: *crd
          templates/widget.yaml: |
            apiVersion: $NS.example.com/v1
            kind: Widget
            metadata: {name: w}
            spec: {colour: {{ dig "spec" "colour" "red" (lookup "$NS.example.com/v1" "Widget" .Release.Namespace "w") }}}
          templates/config.yaml: |
            apiVersion: v1
            kind: ConfigMap
            metadata: {name: app-config}
            data:
              widgets: {{ len (lookup "$NS.example.com/v1" "Widget" .Release.Namespace "").items | quote }}
              served: {{ .Capabilities.APIVersions.Has "$NS.example.com/v1/Widget" | quote }}
              defined: {{ (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "widgets.$NS.example.com").spec.names.kind }}
      - expect: in-sync
      - {live: widgets.$NS.example.com/w, has: {/spec/colour: red}}
      - {live: configmap/app-config, has: {/data: {widgets: "0", served: "true", defined: Widget}}}
