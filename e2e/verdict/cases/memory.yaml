# What the agent remembers ends when one of its inputs changes, and a kind's shape is the server's to say.
  - &account {apiVersion: v1, kind: ServiceAccount, metadata: {name: runner}}
  - &free {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
  - &group {group: $NS.example.com, scope: Namespaced, names: {plural: widgets, kind: Widget}}
  - &hpa
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: scaler}
    spec: {minReplicas: 1, maxReplicas: 9, scaleTargetRef: {apiVersion: $NS.example.com/v1, kind: Widget, name: w}}
  - &sharded
    <<: *crd
    spec:
      <<: *group
      versions: [{name: v1, served: true, storage: true, schema: *free, subresources: {status: {}, scale: {specReplicasPath: .spec.shards, statusReplicasPath: .status.shards}}}]
  - &keyed
    <<: *crd
    spec:
      <<: *group
      versions:
        - name: v1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              type: object
              properties:
                spec:
                  type: object
                  properties:
                    peers: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name], items: {type: object, required: [name], properties: {name: {type: string}}}}
  - &established {kubectl: wait --for=condition=Established crd/widgets.$NS.example.com}
cases:
  - name: autoscaler-scales-another-field-than-replicas
    steps:
      - commit: {crd.yaml: *sharded, widget.yaml: {<<: *widget, spec: {shards: 1, replicas: 2}}, scaler.yaml: *hpa}
      - expect: in-sync
      - kubectl: patch widgets.$NS.example.com w --type=merge -p '{"spec":{"shards":5}}'
      - {change: widget.yaml, set: {/spec/replicas: 3}}
      - expect: in-sync
      - {live: widgets.$NS.example.com/w, has: {/spec/replicas: 3, /spec/shards: 5}}

  # The entry is added first, so that nothing but the definition changes afterwards.
  - name: keyed-list-becomes-atomic-under-a-running-agent
    steps:
      - {kubectl: create -f -, stdin: *keyed}
      - *established
      - commit: {widget.yaml: {<<: *widget, spec: {peers: [{name: a}]}, status: {exported: true}}}
      - expect: in-sync
      - kubectl: patch widgets.$NS.example.com w --type=merge -p '{"spec":{"peers":[{"name":"a"},{"name":"b"}]}}'
      - expect: in-sync
      - kubectl: patch crd widgets.$NS.example.com --type=json -p '[{"op":"replace","path":"/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/peers/x-kubernetes-list-type","value":"atomic"},{"op":"remove","path":"/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/peers/x-kubernetes-list-map-keys"}]'
      - {expect: modified, objects: [Widget/w]}

  # The old default is stored in a list that an apply replaces whole, so only the server's answer changes.
  - name: default-changes-in-a-definition
    steps:
      - {kubectl: create -f -, stdin: *crd}
      - *established
      - commit: {widget.yaml: {<<: *widget, spec: {peers: [{name: a}]}}}
      - expect: in-sync
      - kubectl: patch crd widgets.$NS.example.com --type=json -p '[{"op":"replace","path":"/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/peers/items/properties/weight/default","value":2}]'
      - {expect: modified, objects: [Widget/w], says: [weight]}

  - name: status-without-a-subresource-is-data
    steps:
      - commit:
          fleet.yaml: {diff: {strict: true}}
          crd.yaml: {<<: *crd, spec: {<<: *group, versions: [{name: v1, served: true, storage: true, schema: *free}]}}
          widget.yaml: {<<: *widget, status: {mode: enabled}}
      - expect: in-sync
      - {live: widgets.$NS.example.com/w, has: {/status/mode: enabled}}
      - kubectl: patch widgets.$NS.example.com w --type=merge -p '{"status":{"mode":"disabled","until":"noon"}}'
      - {expect: modified, objects: [Widget/w], says: [enabled, until]}
      - {change: crd.yaml, set: {/spec/versions/0/subresources: {status: {}}}}
      - expect: in-sync

  - name: forced-sync-asks-admission-again
    steps:
      - kubectl: patch mutatingwebhookconfiguration verdict -p '{"webhooks":[{"name":"mutate.verdict.test","namespaceSelector":{"matchExpressions":[{"key":"exempt","operator":"DoesNotExist"}]}}]}'
      - commit: {fleet.yaml: {forceSyncGeneration: 1}, web.yaml: {<<: *web, metadata: {name: web, labels: {mutate: mirror}}}}
      - expect: in-sync
      - kubectl: label namespace $NS exempt=yes
      - {live: deployment/web, has: {/spec/template/spec/containers/0/image: "mirror.test/app:1"}}
      - {change: fleet.yaml, set: {/forceSyncGeneration: 2}}
      - expect: in-sync
      - {live: deployment/web, has: {/spec/template/spec/containers/0/image: "app:1"}}

  - name: hook-and-object-share-a-name
    steps:
      - commit:
          fleet.yaml: *in-namespace
          Chart.yaml: *chart
          templates/config.yaml: *config
          templates/account.yaml: *account
          templates/hook.yaml: {<<: *account, metadata: {name: runner, annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"}}}
      - expect: in-sync
      - live: serviceaccount/runner
      - {change: templates/config.yaml, set: {/data/a: "3"}}
      - expect: in-sync
      - {live: serviceaccount/runner, recreated: true}
      # A hook that comes after the objects leaves its namesake deleted, as it does with Helm.
      - {change: templates/hook.yaml, set: {/metadata/annotations/helm.sh~1hook: post-upgrade}}
      - {expect: modified, objects: [ServiceAccount/runner]}

  - name: capability-comes-and-goes-after-the-render
    steps:
      - commit:
          fleet.yaml: *in-namespace
          Chart.yaml: *chart
          # A new password would be refused.
          templates/secret.yaml: |
            {apiVersion: v1, kind: Secret, metadata: {name: login}, immutable: true, stringData: {password: {{ randAlphaNum 12 | quote }}}}
          templates/widget.yaml: |
            {{- if .Capabilities.APIVersions.Has "$NS.example.com/v1/Widget" }}
            {apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: w}, spec: {colour: {{ randAlphaNum 12 | quote }}}}
            {{- else }}
            {apiVersion: v1, kind: ConfigMap, metadata: {name: instead}}
            {{- end }}
      - expect: in-sync
      - live: secret/login
      - {kubectl: create -f -, stdin: *crd}
      - *established
      - expect: in-sync
      - live: widgets.$NS.example.com/w
      - {live: configmap/instead, gone: true}
      - kubectl: delete crd widgets.$NS.example.com
      - expect: in-sync
      - live: configmap/instead
      - live: secret/login

  - name: chart-brings-the-api-that-it-misses
    steps:
      - commit:
          fleet.yaml: {defaultNamespace: $NS, deleteCRDResources: true}
          Chart.yaml: *chart
          templates/config.yaml: *config
          templates/crd.yaml: |
            {{- if not (.Capabilities.APIVersions.Has "$NS.example.com/v1") }}
            apiVersion: apiextensions.k8s.io/v1
            kind: CustomResourceDefinition
            metadata: {name: widgets.$NS.example.com}
            spec:
              group: $NS.example.com
              scope: Namespaced
              names: {plural: widgets, kind: Widget}
              versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
            {{- end }}
      - expect: in-sync
      - live: crd/widgets.$NS.example.com
      - expect: in-sync
      - live: crd/widgets.$NS.example.com
      - {live: secret/sh.helm.release.v1.$NS.v2, gone: true}
      - live: secret/sh.helm.release.v1.$NS.v1
