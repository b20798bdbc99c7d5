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
