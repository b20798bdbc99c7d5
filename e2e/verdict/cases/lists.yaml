# Lists have keys, order and owners, in built-in kinds and in custom ones.
cases:
  - name: env-repeated-in-git
    steps:
      - commit: {web.yaml: *web}
      - {change: web.yaml, set: {/spec/template/spec/containers/0/env: &twice [{name: A, value: "1"}, {name: B, value: $(A)}, {name: A, value: "2"}]}}
      - expect: in-sync
      - {live: deployment/web, has: {/spec/template/spec/containers/0/env: *twice}}
      - kubectl: patch deployment web --type=json -p '[{"op":"replace","path":"/spec/template/spec/containers/0/env/2/value","value":"3"}]'
      - {expect: modified, objects: [Deployment/web]}
      - {change: web.yaml, remove: [/spec/template/spec/containers/0/env/0]}
      - expect: in-sync
      - {live: deployment/web, has: {/spec/template/spec/containers/0/env: [{name: B, value: $(A)}, {name: A, value: "2"}]}}

  - name: env-repeated-by-hand
    steps:
      - commit: {web.yaml: *web}
      - {change: web.yaml, set: {/spec/template/spec/containers/0/env: [{name: A, value: "1"}]}}
      - expect: in-sync
      - kubectl: patch deployment web --type=json -p '[{"op":"add","path":"/spec/template/spec/containers/0/env/-","value":{"name":"A","value":"2"}}]'
      - {expect: modified, objects: [Deployment/web]}
      - commit: {fleet.yaml: *correcting}
      - expect: in-sync
      - {live: deployment/web, has: {/spec/template/spec/containers/0/env: [{name: A, value: "1"}]}}

  - name: repeated-addition-under-strict
    steps:
      - commit: {web.yaml: *web, fleet.yaml: {diff: {strict: true}}}
      - expect: in-sync
      - kubectl: patch deployment web --type=json -p '[{"op":"add","path":"/spec/template/spec/containers/0/env","value":[{"name":"A","value":"1"},{"name":"A","value":"2"}]}]'
      - {expect: modified, objects: [Deployment/web]}
      - {change: fleet.yaml, set: {/correctDrift: {enabled: true}}}
      - expect: in-sync
      - {live: deployment/web, lacks: [/spec/template/spec/containers/0/env]}

  - name: init-containers-reordered-by-hand
    steps:
      - commit: {web.yaml: *web}
      - {change: web.yaml, set: {/spec/template/spec/initContainers: [{name: one, image: i}, {name: two, image: i}]}}
      - expect: in-sync
      - kubectl: patch deployment web --type=json -p '[{"op":"move","from":"/spec/template/spec/initContainers/1","path":"/spec/template/spec/initContainers/0"}]'
      - {expect: modified, objects: [Deployment/web], says: [initContainers]}
      - commit: {fleet.yaml: *correcting}
      - expect: in-sync
      - {live: deployment/web, has: {/spec/template/spec/initContainers/0/name: one}}

  - name: removals-go-by-owner
    steps:
      - commit: {web.yaml: *web}
      - change: web.yaml
        set:
          /metadata/annotations: {by-helm: "1", by-operator: "1"}
          /spec/template/spec/containers/-: {name: helper, image: "helper:1"}
      - expect: in-sync
      - kubectl: annotate deployment web --overwrite --field-manager=helm by-helm=2
      - kubectl: annotate deployment web --overwrite --field-manager=operator by-operator=2
      - kubectl: set image deployment/web --field-manager=image-updater helper=helper:2
      - {change: web.yaml, remove: [/metadata/annotations, /spec/template/spec/containers/1]}
      - expect: in-sync
      - {live: deployment/web, has: {/metadata/annotations/by-operator: "2"}, lacks: [/metadata/annotations/by-helm, /spec/template/spec/containers/1]}

  - name: entry-removed-after-its-key-was-edited
    steps:
      - commit: {service.yaml: *service}
      - expect: in-sync
      - kubectl: patch service web --type=json -p '[{"op":"replace","path":"/spec/ports/0/port","value":8080}]'
      - {change: service.yaml, set: {/spec/ports/0/port: 81}}
      - expect: in-sync
      - {live: service/web, has: {/spec/ports/0/port: 81}, lacks: [/spec/ports/1]}

  - name: custom-keyed-list-and-set
    steps:
      - commit:
          crd.yaml: &gadgets
            <<: *crd
            spec:
              group: $NS.example.com
              scope: Namespaced
              names: {plural: widgets, kind: Widget}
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
                          x-kubernetes-validations: [{rule: "!(has(self.disk) && has(self.bucket))"}]
                          properties:
                            disk: {type: string}
                            bucket: {type: string}
                            zone: {type: string, x-kubernetes-validations: [{rule: self == oldSelf, message: stays as it is}]}
                            limit: {type: integer, nullable: true, default: 5}
                            quota: {type: object, additionalProperties: {type: string}}
                            free: {type: object, x-kubernetes-preserve-unknown-fields: true}
                            tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}
                            routes:
                              type: array
                              x-kubernetes-list-type: map
                              x-kubernetes-list-map-keys: [port, scheme]
                              items: {type: object, required: [port], properties: {port: {type: integer}, scheme: {type: string, default: http}, to: {type: string}}}
          widget.yaml: {<<: *widget, spec: {tags: [a, b], routes: [{port: 1, to: x}, {port: 1, scheme: ftp, to: z}]}}
      - expect: in-sync
      - kubectl: patch widgets.$NS.example.com w --field-manager=operator --type=json -p '[{"op":"add","path":"/spec/routes/0","value":{"port":9}},{"op":"add","path":"/spec/tags/0","value":"c"}]'
      - expect: in-sync
      - kubectl: patch widgets.$NS.example.com w --type=json -p '[{"op":"replace","path":"/spec/routes/1/to","value":"edited"}]'
      - {expect: modified, objects: [Widget/w], hides: [ftp]}
      - {change: widget.yaml, remove: [/spec/routes/0, /spec/tags/0]}
      - expect: in-sync
      - {live: widgets.$NS.example.com/w, has: {/spec/tags: [c, b], /spec/routes: [{port: 9, scheme: http}, {port: 1, scheme: ftp, to: z}]}}

  - name: custom-nulls-and-free-fields
    steps:
      - commit: {crd.yaml: *gadgets, widget.yaml: {<<: *widget, spec: {limit: null, disk: null, quota: {cpu: null}, free: {a: {b: 1.0, c: [1], d: null}, e: {}}}}}
      - expect: in-sync
      - kubectl: patch widgets.$NS.example.com w --type=merge -p '{"spec":{"limit":7,"free":{"a":{"c":[1,2]}}}}'
      - {expect: modified, objects: [Widget/w], says: [limit, '"c"']}
      - {change: widget.yaml, set: {/spec/free/e: text}, remove: [/spec/free/a]}
      - expect: in-sync
      - {live: widgets.$NS.example.com/w, has: {/spec/limit: null, /spec/free: {e: text}}}

  - name: custom-validation-rules
    steps:
      - commit: {fleet.yaml: *correcting, crd.yaml: *gadgets, widget.yaml: {<<: *widget, spec: {disk: d, zone: east}}}
      - expect: in-sync
      - kubectl: patch widgets.$NS.example.com w --type=merge -p '{"spec":{"disk":null,"bucket":"b"}}'
      - expect: in-sync
      - {live: widgets.$NS.example.com/w, has: {/spec/disk: d}, lacks: [/spec/bucket]}
      - {change: widget.yaml, set: {/spec/zone: west, /spec/bucket: b, /metadata/annotations: {plumbline.dev/recreate: "true"}}}
      - expect: error
      - live: widgets.$NS.example.com/w
      - {change: widget.yaml, remove: [/spec/bucket]}
      - expect: in-sync
      - {live: widgets.$NS.example.com/w, has: {/spec/zone: west}, recreated: true}

  - name: default-added-to-a-definition
    steps:
      - commit: {crd.yaml: *crd, widget.yaml: {<<: *widget, spec: {peers: [{name: a}]}}}
      - expect: in-sync
      - {change: crd.yaml, set: {/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/peers/items/properties/token/default: none}}
      - rewatch: widgets
      - expect: in-sync
      - {live: widgets.$NS.example.com/w, has: {/spec/peers/0/token: none}}
