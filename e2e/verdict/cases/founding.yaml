# The five public bug reports that Plumbline was founded on.
cases:
  - name: garden-annotation-removed
    steps:
      - commit: {ingress.yaml: *ingress}
      - expect: in-sync
      - {change: ingress.yaml, remove: [/metadata/annotations/foo]}
      - expect: in-sync
      - {live: ingress/web, has: {/metadata/annotations/keep: me}, lacks: [/metadata/annotations/foo]}
      - {change: ingress.yaml, remove: [/metadata/annotations]}
      - expect: in-sync
      - {live: ingress/web, lacks: [/metadata/annotations/keep]}

  - name: garden-host-removed
    steps:
      - commit: {ingress.yaml: *ingress}
      - expect: in-sync
      - {change: ingress.yaml, remove: [/spec/rules/1]}
      - expect: in-sync
      - {live: ingress/web, has: {/spec/rules/0/host: a.example.com}, lacks: [/spec/rules/1]}

  - name: kubectl-claim-template
    steps:
      - commit:
          db.yaml:
            apiVersion: apps/v1
            kind: StatefulSet
            metadata: {name: db}
            spec:
              serviceName: db
              selector: {matchLabels: {app: db}}
              template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: "db:1"}]}}
              volumeClaimTemplates:
                - metadata: {name: data}
                  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}
      - expect: in-sync
      - {change: db.yaml, set: {/spec/template/spec/containers/0/image: "db:2"}}
      - expect: in-sync
      - {live: statefulset/db, has: {/spec/template/spec/containers/0/image: "db:2"}}

  - name: kubectl-empty-annotations
    steps:
      - commit: {web.yaml: *web}
      - {change: web.yaml, set: {/metadata/annotations: null, /spec/template/metadata/annotations: {}}}
      - expect: in-sync
      - live: deployment/web

  - name: kubectl-empty-api-group
    steps:
      - commit:
          binding.yaml:
            apiVersion: rbac.authorization.k8s.io/v1
            kind: RoleBinding
            metadata: {name: view}
            roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
            subjects: [{apiGroup: "", kind: ServiceAccount, name: default, namespace: $NS}, {kind: User, name: reader}]
      - expect: in-sync
      - live: rolebinding/view

  - name: kubectl-false-is-omitted
    steps:
      - commit:
          volume.yaml:
            apiVersion: v1
            kind: PersistentVolume
            metadata: {name: $NS}
            spec:
              capacity: {storage: 1Gi}
              accessModes: [ReadWriteMany]
              azureFile: {secretName: share, shareName: files, readOnly: false}
      - expect: in-sync
      - live: persistentvolume/$NS

  - name: kubectl-empty-rolling-update
    steps:
      - commit: {web.yaml: *web}
      - {change: web.yaml, set: {/spec/strategy: {type: RollingUpdate, rollingUpdate: {}}}}
      - expect: in-sync
      - live: deployment/web

  - name: kubectl-quantities
    steps:
      - commit: {web.yaml: *web}
      - {change: web.yaml, set: {/spec/template/spec/containers/0/resources: {requests: {cpu: "0.5", memory: 1024Mi}, limits: {cpu: 1000m}}}}
      - expect: in-sync
      - {change: web.yaml, set: {/spec/template/spec/containers/0/resources/limits/cpu: 1}}
      - expect: in-sync
      - {change: web.yaml, set: {/spec/template/spec/containers/0/resources/limits/cpu: 1.001}}
      - expect: in-sync
      - {live: deployment/web, has: {/spec/template/spec/containers/0/resources/limits/cpu: "1.001"}}

  - name: kubectl-generated-crd
    steps:
      - commit: {crd.yaml: *crd}
      - change: crd.yaml
        set:
          /metadata/creationTimestamp: null
          /spec/preserveUnknownFields: false
          /status: {acceptedNames: {kind: "", plural: ""}, conditions: [], storedVersions: []}
      - expect: in-sync
      - live: customresourcedefinition/widgets.$NS.example.com

  - name: engine-shared-ports
    steps:
      - kubectl: apply -f -
        stdin: &dns
          apiVersion: v1
          kind: Service
          metadata: {name: dns}
          spec:
            ports:
              - {name: tcp, port: 53, protocol: TCP}
              - {name: udp, port: 53, protocol: UDP}
              - {name: metrics, port: 9153}
      - live: service/dns
      - commit: {dns.yaml: *dns, fleet.yaml: {helm: {takeOwnership: true}}}
      - expect: in-sync
      - {change: dns.yaml, set: {/spec/ports/1/targetPort: 5353}, remove: [/spec/ports/2]}
      - expect: in-sync
      - {live: service/dns, has: {/spec/ports/0/targetPort: 53, /spec/ports/1/targetPort: 5353}, lacks: [/spec/ports/2]}

  - name: engine-type-falls-back
    steps:
      - commit: {service.yaml: *service}
      - {change: service.yaml, set: {/spec/type: NodePort}}
      - expect: in-sync
      - {change: service.yaml, remove: [/spec/type]}
      - expect: in-sync
      - {live: service/web, has: {/spec/type: ClusterIP}, lacks: [/spec/ports/0/nodePort]}

  - name: engine-last-applied-in-git
    steps:
      - commit: {config.yaml: *config}
      - {change: config.yaml, set: {/metadata/annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"data":{"old":"0"}}'}}}
      - expect: in-sync
      - live: configmap/app-config
      - {kubectl: apply -f -, stdin: *config}
      - expect: in-sync

  - name: kustomize-tag-suffix
    steps:
      - commit:
          web.yaml: *web
          kustomization.yaml: {resources: [web.yaml], images: [{name: app, tagSuffix: -alpine}]}
      - expect: in-sync
      - {live: deployment/web, has: {/spec/template/spec/containers/0/image: "app:1-alpine"}}

  - name: fleet-edit-without-rule
    steps:
      - commit: {config.yaml: *config}
      - expect: in-sync
      - kubectl: patch configmap app-config -p '{"data":{"a":"edited"}}'
      - {expect: modified, objects: [ConfigMap/app-config], says: ['configmap.v1 $NS/app-config modified {"data":{"a":"1"}}']}
      - {live: configmap/app-config, has: {/data/a: edited}}
      - kubectl: patch configmap app-config -p '{"data":{"a":"1"}}'
      - expect: in-sync

  - name: fleet-rule-without-namespace
    steps:
      - commit:
          config.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: app-config}, data: {app_config.yaml: "level: info\n"}}
          fleet.yaml:
            defaultNamespace: $NS
            diff: {comparePatches: [{apiVersion: v1, kind: ConfigMap, name: app-config, operations: [{op: remove, path: /data}]}]}
      - expect: in-sync
      - kubectl: patch configmap app-config -p '{"data":{"app_config.yaml":"changed","added":"too"}}'
      - expect: in-sync
      - {live: configmap/app-config, has: {/data/app_config.yaml: changed, /data/added: too}}

  - name: fleet-service-ports
    steps:
      - commit: {service.yaml: *service}
      - expect: in-sync
      - kubectl: patch service web --type=json -p '[{"op":"add","path":"/spec/ports/-","value":{"name":"extra","port":81}}]'
      - expect: in-sync
      - kubectl: patch service web --type=json -p '[{"op":"replace","path":"/spec/ports/0/port","value":8080}]'
      - {expect: modified, objects: [Service/web]}
