# Whatever the agent writes is judged, and an edit leaves with its field, whoever made it.
cases:
  - name: namespace-label-edited-by-hand
    steps:
      - commit:
          fleet.yaml: {defaultNamespace: $NS, namespaceLabels: {pod-security.kubernetes.io/enforce: restricted}, namespaceAnnotations: {team: a}}
          config.yaml: *config
      - expect: in-sync
      - kubectl: label namespace $NS pod-security.kubernetes.io/enforce=privileged theirs=x --overwrite
      - {expect: modified, objects: [Namespace/$NS], says: [restricted], hides: [theirs]}
      - {change: config.yaml, set: {/data/a: "3"}}
      - expect: in-sync
      - {live: namespace/$NS, has: {/metadata/labels/pod-security.kubernetes.io~1enforce: restricted, /metadata/labels/theirs: x}}
      - kubectl: annotate namespace $NS team-
      - {expect: modified, objects: [Namespace/$NS], says: [team]}

  - name: namespace-is-corrected-but-for-a-rule
    steps:
      - commit:
          fleet.yaml:
            <<: *correcting
            defaultNamespace: $NS
            namespaceLabels: {tier: gold, team: a}
            diff: {comparePatches: [{kind: Namespace, jsonPointers: [/metadata/labels/team]}]}
          config.yaml: *config
      - expect: in-sync
      - kubectl: label namespace $NS team=b tier- --overwrite
      - expect: in-sync
      - {live: namespace/$NS, has: {/metadata/labels/tier: gold, /metadata/labels/team: b}}

  - name: labelled-namespace-is-in-git-too
    steps:
      - commit:
          fleet.yaml: {defaultNamespace: $NS-own, namespaceLabels: {tier: gold}}
          namespace.yaml: {apiVersion: v1, kind: Namespace, metadata: {name: $NS-own, labels: {team: a}}}
      - expect: in-sync
      - kubectl: label namespace $NS-own tier=lead team=b --overwrite
      - {expect: modified, objects: [Namespace/$NS-own], says: [gold, team]}
      - {change: fleet.yaml, set: {/correctDrift: {enabled: true}}}
      - expect: in-sync
      - {live: namespace/$NS-own, has: {/metadata/labels/tier: gold, /metadata/labels/team: a}}

  - name: definition-from-a-charts-crds-is-judged
    steps:
      - commit: {fleet.yaml: *in-namespace, Chart.yaml: *chart, crds/crd.yaml: *crd, templates/config.yaml: *config}
      - expect: in-sync
      - kubectl: patch crd widgets.$NS.example.com --type=json -p '[{"op":"remove","path":"/spec/versions/0/subresources"}]'
      - {expect: modified, objects: [CustomResourceDefinition/widgets.$NS.example.com]}
      - {change: fleet.yaml, set: {/correctDrift: {enabled: true}}}
      - expect: in-sync
      - {live: crd/widgets.$NS.example.com, has: {/spec/versions/0/subresources: {status: {}}}}

  - name: console-edit-leaves-with-its-field
    steps:
      - commit:
          config.yaml: {<<: *config, data: {a: "1", edited: "1", applied: "1", trusted: "1", excused: "1", blank: ""}}
          web.yaml: *web
          fleet.yaml: {diff: {comparePatches: [{kind: ConfigMap, managers: [tuner], jsonPointers: [/data/excused]}]}}
      - change: web.yaml
        set:
          /metadata/annotations: {by-console: "1", by-reporter: "1"}
          /spec/template/spec/containers/0/env: [{name: DEBUG, value: "no"}]
          /spec/template/spec/containers/0/livenessProbe: {httpGet: {port: 80}}
          /spec/template/spec/containers/0/readinessProbe: {httpGet: {port: 80}}
          /spec/template/spec/containers/0/resources: {limits: {cpu: "1"}}
          /spec/template/spec/securityContext: {runAsUser: 1}
      - expect: in-sync
      - kubectl: patch configmap app-config --field-manager=Mozilla -p '{"data":{"edited":"2","excused":"2","blank":"2","added":"2"}}'
      - kubectl: patch configmap app-config --field-manager=tuner -p '{"data":{"trusted":"2"}}'
      - kubectl: apply --server-side --force-conflicts --field-manager=filler -f -
        stdin: {<<: *config, data: {applied: "2"}}
      - kubectl: set env deployment/web --field-manager=headlamp DEBUG-
      - kubectl: >-
          patch deployment web --field-manager=headlamp -p
          '{"metadata":{"annotations":{"by-console":"2"}},"spec":{"replicas":4,"template":{"spec":{"securityContext":{"runAsUser":0},"containers":[{"name":"app","env":[{"name":"DEBUG","value":"yes"}]}]}}}}'
      - kubectl: >-
          patch deployment web --field-manager=Mozilla -p
          '{"spec":{"template":{"spec":{"containers":[{"name":"app","livenessProbe":{"httpGet":null,"tcpSocket":{"port":80}},"readinessProbe":{"initialDelaySeconds":9}}]}}}}'
      - kubectl: set resources deployment/web --field-manager=reporter --requests=memory=1Mi
      - kubectl: annotate deployment web --overwrite --field-manager=reporter by-reporter=2
      - kubectl: patch deployment web --subresource=status --field-manager=reporter --type=merge -p '{"status":{"collisionCount":1}}'
      - {change: config.yaml, set: {/data: {a: "1"}}}
      - change: web.yaml
        set: {/spec/template/spec/containers/0: {name: app, image: "app:1"}}
        remove: [/metadata/annotations, /spec/replicas, /spec/template/spec/securityContext]
      - expect: in-sync
      - {live: configmap/app-config, has: {/data: {a: "1", applied: "2", trusted: "2", excused: "2", blank: "2", added: "2"}}}
      - live: deployment/web
        has: {/metadata/annotations/by-reporter: "2", /spec/replicas: 1, /spec/template/spec/containers/0/resources: {requests: {memory: 1Mi}}}
        lacks:
          - /metadata/annotations/by-console
          - /spec/template/spec/containers/0/env
          - /spec/template/spec/containers/0/livenessProbe
          - /spec/template/spec/containers/0/readinessProbe
          - /spec/template/spec/securityContext/runAsUser

  - name: autoscaled-replicas-outlive-a-console-edit
    steps:
      - commit:
          web.yaml: *web
          scaler.yaml:
            apiVersion: autoscaling/v2
            kind: HorizontalPodAutoscaler
            metadata: {name: web}
            spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
      - expect: in-sync
      - kubectl: patch deployment web --field-manager=Mozilla -p '{"spec":{"replicas":6}}'
      - {change: web.yaml, remove: [/spec/replicas]}
      - expect: in-sync
      - {live: deployment/web, has: {/spec/replicas: 6}}
