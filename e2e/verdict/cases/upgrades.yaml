# Upgrades, renames and new API versions. Each case names the public report that it comes from.
cases:
  # fluxcd/helm-operator#416, fluxcd/helm-controller#471 and helm/helm#10143
  - name: unchanged-objects-follow-their-release
    steps:
      - commit:
          fleet.yaml: {defaultNamespace: $NS, helm: {releaseName: one}}
          Chart.yaml: *chart
          crds/crd.yaml: *crd
          templates/other.yaml: *other
      - expect: in-sync
      - live: configmap/other
      - commit: {fleet.yaml: {defaultNamespace: $NS-moved, helm: {releaseName: two}}, crds/crd.yaml: null, templates/crd.yaml: *crd}
      - expect: in-sync
      - {live: configmap/other, has: {/metadata/annotations/meta.helm.sh~1release-name: two, /metadata/annotations/meta.helm.sh~1release-namespace: $NS-moved}}
      - {live: crd/widgets.$NS.example.com, has: {/metadata/annotations/meta.helm.sh~1release-name: two}}

  # helm/helm#4269: the chart's operator installs the definition that a later hook needs.
  - name: hook-waits-for-its-kind
    steps:
      - commit:
          fleet.yaml: *in-namespace
          Chart.yaml: *chart
          templates/other.yaml: *other
          templates/widget.yaml: {apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: w, annotations: {helm.sh/hook: post-install}}}
      - {expect: error, says: [post-install, does not serve Widget]}
      - live: configmap/other
      - {kubectl: apply -f -, stdin: *crd}
      - kubectl: wait --for condition=established crd/widgets.$NS.example.com
      - expect: in-sync
      - live: widgets.$NS.example.com/w

  # helm/helm#8944
  - name: hook-becomes-an-object-and-is-pruned
    steps:
      - commit:
          fleet.yaml: *in-namespace
          Chart.yaml: *chart
          templates/other.yaml: *other
          templates/config.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: app-config, annotations: {helm.sh/hook: post-install}}, data: {stale: "1"}}
      - expect: in-sync
      - live: configmap/app-config
      - commit: {templates/config.yaml: *config}
      - expect: in-sync
      - {live: configmap/app-config, lacks: [/data/stale, /metadata/annotations/helm.sh~1hook]}
      - commit: {templates/config.yaml: null}
      - expect: in-sync
      - {live: configmap/app-config, gone: true}

  # fluxcd/flux2#3334: the Job's generated labels must not leave with the empty block that holds them.
  - name: job-is-not-run-again-for-an-empty-block
    steps:
      - commit: {fleet.yaml: {helm: {force: true}}, job.yaml: *job}
      - {change: job.yaml, set: {/spec/template/metadata: {labels: {}, creationTimestamp: null}}}
      - expect: in-sync
      - live: job/migrate
      - {change: job.yaml, remove: [/spec/template/metadata]}
      - expect: in-sync
      - live: job/migrate

  # fluxcd/flux2#3179: while the conversion fails, the object cannot even be read.
  - name: failing-conversion-webhook-is-removed
    steps:
      - commit: {crd.yaml: *crd, widget.yaml: *widget}
      - expect: in-sync
      - live: widgets.$NS.example.com/w
      - change: crd.yaml
        set:
          /spec/conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1:1/"}}}
          /spec/versions/-: {name: v2, served: true, storage: false, schema: *schema}
      - {change: widget.yaml, set: {/apiVersion: $NS.example.com/v2}}
      - {expect: error, says: [conversion webhook]}
      - {change: crd.yaml, set: {/spec/conversion: {strategy: None}}}
      - {change: widget.yaml, remove: [/spec/colour]}
      - expect: in-sync
      - {live: widgets.$NS.example.com/w, lacks: [/spec/colour]}
