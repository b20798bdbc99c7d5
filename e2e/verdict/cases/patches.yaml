# diff.comparePatches on lists, and the operations other than remove.
cases:
  - name: index-counts-the-entries-of-git
    steps:
      - commit:
          web.yaml: *web
          fleet.yaml: {diff: {comparePatches: [{kind: Deployment, jsonPointers: [/spec/template/spec/containers/0/image]}]}}
      - {change: web.yaml, set: {/metadata/labels/mutate: sidecar}}
      - expect: in-sync
      - kubectl: set image deployment/web app=app:9
      - {change: web.yaml, set: {/spec/replicas: 2}}
      - expect: in-sync
      - {live: deployment/web, has: {/spec/template/spec/containers/0/image: "proxy:1", /spec/template/spec/containers/1/image: "app:9"}}
      - {change: fleet.yaml, set: {/diff/comparePatches/0/jsonPointers: [/spec/template/spec/containers/1]}}
      - {expect: modified, objects: [Deployment/web]}

  - name: picked-entry-follows-a-reordering
    steps:
      - commit:
          web.yaml: *web
          fleet.yaml: {diff: {comparePatches: [{jsonPointers: ["/spec/template/spec/containers/[name=app]/env/[name=A]/value"]}]}}
      - {change: web.yaml, set: {/spec/template/spec/containers/0/env: [{name: A, value: "1"}, {name: B, value: "2"}]}}
      - expect: in-sync
      - kubectl: set env deployment/web A=edited B=edited
      - {expect: modified, objects: [Deployment/web], hides: ['"A"']}
      - {change: web.yaml, set: {/spec/template/spec/containers/0/env: [{name: B, value: "2"}, {name: A, value: "1"}]}}
      - expect: in-sync
      - {live: deployment/web, has: {/spec/template/spec/containers/0/env: [{name: B, value: "2"}, {name: A, value: edited}]}}

  - name: wildcard-in-an-atomic-list
    steps:
      - commit:
          crd.yaml: *crd
          widget.yaml: {<<: *widget, spec: {peers: [{name: a}, {name: b, token: git}]}}
          fleet.yaml: {diff: {comparePatches: [{kind: Widget, jsonPointers: [/spec/peers/*/token]}]}}
      - expect: in-sync
      - kubectl: patch widgets.$NS.example.com w --field-manager=operator --type=merge -p '{"spec":{"peers":[{"name":"a","token":"ta"},{"name":"b","token":"tb"}]}}'
      - expect: in-sync
      - {change: widget.yaml, set: {/spec/peers: [{name: c}, {name: b, token: git, weight: 2}, {name: a}]}}
      - expect: in-sync
      - {live: widgets.$NS.example.com/w, has: {/spec/peers: [{name: c, weight: 1}, {name: b, token: tb, weight: 2}, {name: a, token: ta, weight: 1}]}}

  - name: entries-without-names-are-reordered
    steps:
      - commit:
          role.yaml:
            apiVersion: rbac.authorization.k8s.io/v1
            kind: Role
            metadata: {name: reader}
            rules: [&pods {apiGroups: [""], resources: [pods], verbs: [get]}, &services {apiGroups: [""], resources: [services], verbs: [get]}]
          fleet.yaml: {diff: {comparePatches: [{kind: Role, jsonPointers: [/rules/*/verbs]}]}}
      - expect: in-sync
      - kubectl: patch role reader --type=json -p '[{"op":"add","path":"/rules/0/verbs/-","value":"delete"}]'
      - {change: role.yaml, set: {/rules: [*services, *pods]}}
      - expect: in-sync
      - {live: role/reader, has: {/rules/0/verbs: [get], /rules/1/verbs: [get, delete]}}

  - name: ignored-argument-and-added-entry
    steps:
      - commit:
          web.yaml: *web
          fleet.yaml: {diff: {comparePatches: [{jsonPointers: [/spec/template/spec/containers/0/args/1, "/spec/template/spec/tolerations/[key=theirs]"]}]}}
      - {change: web.yaml, set: {/spec/template/spec/containers/0/args: [a, b], /spec/template/spec/tolerations: [{key: ours, operator: Exists}]}}
      - expect: in-sync
      - kubectl: >-
          patch deployment web --type=json -p '[{"op":"replace","path":"/spec/template/spec/containers/0/args/1","value":"edited"},
          {"op":"add","path":"/spec/template/spec/tolerations/0","value":{"key":"theirs","operator":"Exists"}}]'
      - expect: in-sync
      - {change: web.yaml, set: {/spec/template/spec/containers/0/args/0: c, /spec/template/spec/tolerations/0/effect: NoSchedule}}
      - expect: in-sync
      - {live: deployment/web, has: {/spec/template/spec/containers/0/args: [c, edited], /spec/template/spec/tolerations/0/key: theirs, /spec/template/spec/tolerations/1/effect: NoSchedule}}

  - name: ignored-key-field
    steps:
      - commit: {service.yaml: *service, fleet.yaml: {diff: {comparePatches: [{kind: Service, jsonPointers: [/spec/ports/0/port]}]}}}
      - expect: in-sync
      - kubectl: patch service web --type=json -p '[{"op":"replace","path":"/spec/ports/0/port","value":8080}]'
      - {change: service.yaml, set: {/spec/ports/0/targetPort: 90}}
      - expect: in-sync
      - {live: service/web, has: {/spec/ports/0/port: 8080, /spec/ports/0/targetPort: 90}, lacks: [/spec/ports/1]}
      - {change: service.yaml, set: {/spec/ports/0/port: 81}}
      - expect: in-sync
      - {live: service/web, has: {/spec/ports/0/port: 81}, lacks: [/spec/ports/1]}

  - name: ignored-addition-in-the-way-is-not-immutability
    steps:
      - commit: {service.yaml: *service, fleet.yaml: {helm: {force: true}, diff: {comparePatches: [{jsonPointers: ["/spec/ports/[port=81]"]}]}}}
      - expect: in-sync
      - live: service/web
      - kubectl: patch service web --type=json -p '[{"op":"add","path":"/spec/ports/-","value":{"name":"extra","port":81}}]'
      - {change: service.yaml, set: {/spec/ports/0/name: extra}}
      - {expect: error, says: [extra], hides: [immutable]}
      - live: service/web

  - name: ignored-host-survives-a-change-beside-it
    steps:
      - commit: {ingress.yaml: *ingress, fleet.yaml: {diff: {comparePatches: [{kind: Ingress, jsonPointers: [/spec/rules/0/host]}]}}}
      - expect: in-sync
      - kubectl: patch ingress web --type=json -p '[{"op":"replace","path":"/spec/rules/0/host","value":"edited.example.com"}]'
      - {change: ingress.yaml, set: {/spec/rules/1/host: c.example.com}}
      - expect: in-sync
      - {live: ingress/web, has: {/spec/rules/0/host: edited.example.com, /spec/rules/1/host: c.example.com}}

  - name: ignored-block-field-by-field
    steps:
      - commit:
          secret.yaml: {<<: *secret, stringData: {kept: a, changed: a, deleted: a, removed: a}}
          fleet.yaml: {diff: {comparePatches: [{kind: Secret, jsonPointers: [/data]}]}}
      - expect: in-sync
      - kubectl: patch secret login -p '{"data":{"kept":"Yg==","changed":"Yg==","deleted":null,"removed":"Yg==","theirs":"Yg=="}}'
      - {change: secret.yaml, set: {/stringData: {kept: a, changed: c, deleted: a, new: c}}}
      - expect: in-sync
      - {live: secret/login, has: {/data: {kept: Yg==, changed: Yw==, new: Yw==, theirs: Yg==}}}

  - name: secret-rule-spelled-as-git-spells-it
    steps:
      - commit: {secret.yaml: *secret, fleet.yaml: {diff: {comparePatches: [{kind: Secret, jsonPointers: [/stringData/password]}]}}}
      - expect: in-sync
      - kubectl: patch secret login -p '{"stringData":{"password":"second-password"}}'
      - expect: in-sync

  - name: add-move-and-copy
    steps:
      - commit:
          config.yaml: {<<: *config, data: {a: "1", b: "2", c: "3", d: "4", e: "5"}}
          fleet.yaml:
            diff:
              comparePatches:
                - operations: [{op: add, path: /data/a, value: x}, {op: move, from: /data/b, path: /data/c}, {op: copy, from: /data/d, path: /data/e}]
      - expect: in-sync
      - kubectl: patch configmap app-config -p '{"data":{"a":"edited","c":"edited","e":"edited"}}'
      - expect: in-sync
      - kubectl: patch configmap app-config -p '{"data":{"b":"edited","d":"edited"}}'
      - {expect: modified, says: ['{"data":{"b":"2","d":"4"}}']}

  - name: failed-test-skips-its-entry-alone
    steps:
      - commit:
          config.yaml: *config
          fleet.yaml:
            diff:
              comparePatches:
                - operations: [{op: test, path: /data/b, value: "2"}, {op: remove, path: /data/a}]
                - jsonPointers: [/data/b]
      - expect: in-sync
      - kubectl: patch configmap app-config -p '{"data":{"a":"edited","b":"edited"}}'
      - {expect: modified, says: ['{"data":{"a":"1"}}']}

  - name: manager-keeps-its-values-through-an-apply
    steps:
      - commit: {web.yaml: *web, fleet.yaml: {<<: *correcting, diff: {comparePatches: [{managers: [updater]}]}}}
      - expect: in-sync
      - kubectl: set image deployment/web --field-manager=updater app=app:9
      - {change: web.yaml, set: {/spec/strategy: {type: Recreate}}}
      - expect: in-sync
      - {live: deployment/web, has: {/spec/template/spec/containers/0/image: "app:9"}}
      - kubectl: set image deployment/web app=app:8
      - expect: in-sync
      - {live: deployment/web, has: {/spec/template/spec/containers/0/image: "app:1"}}

  - name: names-are-anchored-except-for-ignore
    steps:
      - commit:
          all.yaml: [*config, *other]
          fleet.yaml: {diff: {comparePatches: [{name: the, jsonPointers: [/data]}, {name: conf, operations: [{op: ignore}]}]}}
      - expect: in-sync
      - kubectl: patch configmap app-config -p '{"data":{"a":"edited"}}'
      - kubectl: patch configmap other -p '{"data":{"k":"edited"}}'
      - {expect: modified, objects: [ConfigMap/other]}
      - {change: all.yaml, set: {/0/data/b: "3"}}
      - expect: in-sync
      - {live: configmap/app-config, has: {/data: {a: edited, b: "3"}}}

  - name: ignored-source-switched-by-hand
    steps:
      - commit: {web.yaml: *web, fleet.yaml: {diff: {comparePatches: [{jsonPointers: [/spec/template/spec/volumes, /spec/strategy]}]}}}
      - {change: web.yaml, set: {/spec/template/spec/volumes: [{name: v, emptyDir: {}}], /spec/strategy: {rollingUpdate: {maxSurge: 2}}}}
      - expect: in-sync
      - kubectl: patch deployment web --type=merge -p '{"spec":{"strategy":{"type":"Recreate","rollingUpdate":null},"template":{"spec":{"volumes":[{"name":"v","secret":{"secretName":"s"}}]}}}}'
      - expect: in-sync
      - {change: web.yaml, set: {/spec/replicas: 2}}
      - expect: in-sync
      - {live: deployment/web, has: {/spec/strategy: {type: Recreate}, /spec/template/spec/volumes/0/secret/secretName: s}}
      - {change: web.yaml, set: {/spec/template/spec/volumes/0: {name: v, configMap: {name: c}}}}
      - expect: in-sync
      - {live: deployment/web, has: {/spec/template/spec/volumes/0/configMap/name: c}}

  - name: manager-rewrites-a-key-and-a-selector
    steps:
      - commit: {service.yaml: *service, fleet.yaml: {diff: {comparePatches: [{managers: [operator]}]}}}
      - expect: in-sync
      - kubectl: patch service web --field-manager=operator --type=json -p '[{"op":"add","path":"/spec/selector/hash","value":"x"},{"op":"replace","path":"/spec/ports/0/port","value":8080}]'
      - expect: in-sync
      - {change: service.yaml, set: {/spec/selector/tier: front}}
      - expect: in-sync
      - {live: service/web, has: {/spec/selector/tier: front, /spec/ports/0/port: 8080}}

  - name: rule-removed-where-the-field-was-deleted
    steps:
      - commit: {ingress.yaml: *ingress, fleet.yaml: {diff: {comparePatches: [{jsonPointers: [/metadata/annotations, /spec/rules/1]}]}}}
      - expect: in-sync
      - kubectl: patch ingress web --type=json -p '[{"op":"remove","path":"/spec/rules/1"},{"op":"remove","path":"/metadata/annotations"}]'
      - {change: ingress.yaml, set: {/spec/ingressClassName: edge}}
      - expect: in-sync
      - {live: ingress/web, lacks: [/spec/rules/1, /metadata/annotations/foo]}
      - {change: fleet.yaml, set: {/diff/comparePatches: []}}
      - {expect: modified, says: [b.example.com, foobar]}
