# Ways in which an object or its data could go by accident.
cases:
  - name: volume-of-a-kept-claim-is-kept
    steps:
      - commit:
          config.yaml: *config
          volume.yaml:
            apiVersion: v1
            kind: PersistentVolume
            metadata: {name: $NS}
            spec: {storageClassName: $NS, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], persistentVolumeReclaimPolicy: Delete, csi: {driver: disk.example.com, volumeHandle: $NS}}
          claim.yaml:
            apiVersion: v1
            kind: PersistentVolumeClaim
            metadata: {name: data}
            spec: {storageClassName: $NS, volumeName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
      - expect: in-sync
      - commit: {volume.yaml: null, claim.yaml: null}
      - expect: in-sync
      - live: pvc/data
      - live: pv/$NS
  - name: object-becomes-an-install-hook
    steps:
      - commit: {fleet.yaml: *in-namespace, Chart.yaml: *chart, templates/secret.yaml: *secret, templates/other.yaml: *other}
      - expect: in-sync
      - live: secret/login
      - {change: templates/secret.yaml, set: {/metadata/annotations: {helm.sh/hook: pre-install}}}
      - expect: in-sync
      - live: secret/login
  - name: adopted-by-another-helm-release-then-dropped
    steps:
      - commit: {fleet.yaml: *in-namespace, Chart.yaml: *chart, templates/config.yaml: *config, templates/other.yaml: *other}
      - expect: in-sync
      - kubectl: annotate configmap other meta.helm.sh/release-name=theirs --overwrite --field-manager=helm
      - commit: {templates/other.yaml: null}
      - expect: in-sync
      - live: configmap/other
  - name: one-object-in-two-api-groups
    steps:
      - commit:
          config.yaml: *config
          note.yaml: {apiVersion: v1, kind: Event, metadata: {name: note}, eventTime: "2026-01-01T00:00:00.000000Z", reportingComponent: example.com/notes, reportingInstance: one, action: Noted, reason: Noted, type: Normal, involvedObject: {kind: ConfigMap, namespace: $NS, name: app-config}}
      - expect: in-sync
      - live: event/note
      - commit:
          note.yaml: {apiVersion: events.k8s.io/v1, kind: Event, metadata: {name: note}, eventTime: "2026-01-01T00:00:00.000000Z", reportingController: example.com/notes, reportingInstance: one, action: Noted, reason: Noted, type: Normal, regarding: {kind: ConfigMap, namespace: $NS, name: app-config}}
      - expect: in-sync
      - live: event/note
  - name: adopted-config-is-not-deleted-by-a-revert
    steps:
      - kubectl: create configmap theirs --from-literal=precious=yes
      - commit: {config.yaml: *config}
      - expect: in-sync
      - commit: {patch.yaml: {<<: *other, metadata: {name: theirs}}}
      - expect: in-sync
      - commit: {patch.yaml: null}
      - expect: in-sync
      - {live: configmap/theirs, has: {/data/precious: "yes"}}
  - name: operator-outlives-the-resource-it-must-finalize
    steps:
      - commit: {crd.yaml: *crd, web.yaml: *web, widget.yaml: *widget, config.yaml: *config}
      - expect: in-sync
      - kubectl: patch widgets.$NS.example.com w --type=merge --field-manager=operator -p '{"metadata":{"finalizers":["example.com/cleanup"]}}'
      - commit: {web.yaml: null, widget.yaml: null}
      - expect: in-sync
      - kubectl: get widgets.$NS.example.com w
      - live: deployment/web
      - kubectl: patch widgets.$NS.example.com w --type=merge --field-manager=operator -p '{"metadata":{"finalizers":null}}'
      - expect: in-sync
      - {live: deployment/web, gone: true}

  - name: force-does-not-get-past-a-guard
    steps:
      - commit: {fleet.yaml: {helm: {force: true}}, crd.yaml: *crd, widget.yaml: *widget}
      - change: crd.yaml
        set: {/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/size/x-kubernetes-validations: [{rule: self >= oldSelf, message: no downgrades}]}
      - {change: widget.yaml, set: {/spec/size: 5}}
      - expect: in-sync
      - live: widgets.$NS.example.com/w
      - {change: widget.yaml, set: {/spec/size: 4}}
      - {expect: error, says: [no downgrades, plumbline.dev/recreate]}
      - {live: widgets.$NS.example.com/w, has: {/spec/size: 5}}

  - name: field-of-a-controller-is-neither-cleared-nor-forced
    steps:
      - commit: {fleet.yaml: {helm: {force: true}}, web.yaml: *web}
      - expect: in-sync
      - live: deployment/web
      - kubectl: patch deployment web --field-manager=tuner -p '{"spec":{"strategy":{"rollingUpdate":{"maxSurge":3}}}}'
      - {change: web.yaml, set: {/spec/strategy: {type: Recreate}}}
      - {expect: error, says: ['"tuner" has set']}
      - {live: deployment/web, has: {/spec/strategy/rollingUpdate/maxSurge: 3}}

  - name: generated-password-under-a-rule
    steps:
      - commit:
          fleet.yaml:
            defaultNamespace: $NS
            helm: {values: {colour: red}}
            diff: {comparePatches: [{apiVersion: v1, kind: Secret, namespace: $NS, name: login, jsonPointers: [/data]}]}
          Chart.yaml: *chart
          templates/all.yaml: |
            apiVersion: v1
            kind: Secret
            metadata: {name: login}
            stringData: {password: {{ randAlphaNum 20 | quote }}}
            ---
            apiVersion: v1
            kind: ConfigMap
            metadata: {name: app-config}
            data: {colour: {{ .Values.colour }}}
      - expect: in-sync
      - kubectl: patch secret login -p '{"data":{"password":"a2VwdA=="}}'
      - expect: in-sync
      - {change: fleet.yaml, set: {/helm/values/colour: blue}}
      - expect: in-sync
      - {live: configmap/app-config, has: {/data/colour: blue}}
      - {live: secret/login, has: {/data/password: a2VwdA==}}
