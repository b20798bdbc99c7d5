# Each kind has its own defaults, aliases, exclusive fields and words for immutability.
cases:
  - name: statefulset-strategy-and-claims
    steps:
      - commit:
          db.yaml: &db
            apiVersion: apps/v1
            kind: StatefulSet
            metadata: {name: db}
            spec:
              replicas: 2
              serviceName: db
              selector: {matchLabels: {app: db}}
              template: &pod {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: "db:1"}]}}
              volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
      - expect: in-sync
      - {change: db.yaml, set: {/spec/updateStrategy: {type: OnDelete}}}
      - expect: in-sync
      - {live: statefulset/db, has: {/spec/updateStrategy: {type: OnDelete}}}
      - {change: db.yaml, set: {/spec/volumeClaimTemplates/0/spec/accessModes: [ReadWriteMany]}}
      - {expect: error, says: [db, immutable]}
      - live: statefulset/db

  - name: service-account-removed
    steps:
      - commit:
          agent.yaml: &daemons {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {selector: {matchLabels: {app: db}}, template: *pod}}
          cron.yaml: &cron
            apiVersion: batch/v1
            kind: CronJob
            metadata: {name: report}
            spec:
              schedule: "0 0 1 1 *"
              suspend: false
              jobTemplate: {spec: {template: {spec: {restartPolicy: Never, serviceAccountName: runner, containers: [{name: c, image: "c:1"}]}}}}
      - {change: agent.yaml, set: {/spec/template/spec/serviceAccountName: runner}}
      - expect: in-sync
      - {change: agent.yaml, set: {/spec/template/spec/serviceAccountName: ""}}
      - {change: cron.yaml, remove: [/spec/jobTemplate/spec/template/spec/serviceAccountName]}
      - expect: in-sync
      - {live: daemonset/agent, lacks: [/spec/template/spec/serviceAccountName]}
      - {live: cronjob/report, lacks: [/spec/jobTemplate/spec/template/spec/serviceAccountName]}

  - name: service-account-by-its-old-name
    steps:
      - commit: {agent.yaml: *daemons}
      - {change: agent.yaml, set: {/spec/template/spec/serviceAccount: one}}
      - expect: in-sync
      - {change: agent.yaml, set: {/spec/template/spec/serviceAccount: two}}
      - expect: in-sync
      - {live: daemonset/agent, has: {/spec/template/spec/serviceAccountName: two}}
      - kubectl: set serviceaccount daemonset/agent three
      - {expect: modified, objects: [DaemonSet/agent]}

  - name: budget-and-policy-edited-then-corrected
    steps:
      - commit:
          cron.yaml: *cron
          budget.yaml: {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db}, spec: {minAvailable: 1, selector: {}}}
          policy.yaml: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}, ingress: []}}
      - expect: in-sync
      - kubectl: patch pdb db --type=merge -p '{"spec":{"minAvailable":null,"maxUnavailable":"50%"}}'
      - kubectl: patch networkpolicy deny --type=merge -p '{"spec":{"ingress":[{}],"podSelector":{"matchLabels":{"a":"b"}}}}'
      - kubectl: patch cronjob report -p '{"spec":{"suspend":true}}'
      - {expect: modified, objects: [PodDisruptionBudget/db, NetworkPolicy/deny, CronJob/report], says: [ingress, podSelector]}
      - commit: {fleet.yaml: *correcting}
      - expect: in-sync
      - {live: pdb/db, has: {/spec/minAvailable: 1}, lacks: [/spec/maxUnavailable]}
      - {live: networkpolicy/deny, has: {/spec/podSelector: {}}, lacks: [/spec/ingress]}

  - name: immutable-in-four-wordings
    steps:
      - commit:
          all.yaml:
            - {<<: *config, immutable: true}
            - {<<: *secret, immutable: true}
            - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: example.com/disk, parameters: {tier: slow}}
            - {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: team}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}}
      - expect: in-sync
      - {change: all.yaml, set: {/1/stringData/password: second-password, /2/parameters/tier: fast, /3/roleRef/name: edit}, remove: [/0/data/b]}
      - {expect: error, says: [immutable, app-config], hides: [first-password, second-password, c2Vjb25kLXBhc3N3b3Jk]}
      - commit: {fleet.yaml: {helm: {force: true}}}
      - expect: in-sync
      - {live: configmap/app-config, has: {/data: {a: "1"}}}
      - {live: secret/login, has: {/data/password: c2Vjb25kLXBhc3N3b3Jk}}
      - {live: storageclass/$NS, has: {/parameters/tier: fast}}
      - {live: rolebinding/team, has: {/roleRef/name: edit}}

  - name: immutable-flag-removed
    steps:
      - commit: {config.yaml: {<<: *config, immutable: true}}
      - expect: in-sync
      - {change: config.yaml, remove: [/immutable]}
      - {expect: error, says: [immutable, recreate]}

  - name: namesake-with-another-immutable-value
    steps:
      - commit: {secret.yaml: {<<: *secret, type: Opaque}}
      - expect: in-sync
      - kubectl: delete secret login
      - kubectl: create secret generic login --type=example.com/other --from-literal=password=their-password
      - {expect: modified, objects: [Secret/login], says: [type], hides: [missing, their-password, dGhlaXItcGFzc3dvcmQ, Zmlyc3QtcGFzc3dvcmQ]}
      - commit: {fleet.yaml: {correctDrift: {enabled: true, force: true}}}
      - expect: in-sync
      - {live: secret/login, has: {/type: Opaque}}

  - name: service-through-its-types
    steps:
      - commit: {service.yaml: *service}
      - {change: service.yaml, set: {/spec/type: LoadBalancer, /spec/externalTrafficPolicy: Local, /spec/clusterIP: "", /spec/ports/0/nodePort: 0}}
      - expect: in-sync
      - live: service/web
      - {change: service.yaml, set: {/spec: {type: ExternalName, externalName: db.example.com}}}
      - expect: in-sync
      - {live: service/web, lacks: [/spec/clusterIP, /spec/ports, /spec/healthCheckNodePort]}

  - name: service-made-headless
    steps:
      - commit: {service.yaml: *service}
      - expect: in-sync
      - {change: service.yaml, set: {/spec/clusterIP: None}}
      - {expect: error, says: [immutable]}
      - {change: service.yaml, set: {/metadata/annotations: {plumbline.dev/recreate: "true"}}}
      - expect: in-sync
      - {live: service/web, has: {/spec/clusterIP: None}}

  - name: service-no-longer-headless
    steps:
      - commit: {service.yaml: {<<: *service, spec: {clusterIP: None, ports: [{port: 80}]}}}
      - expect: in-sync
      - {change: service.yaml, remove: [/spec/clusterIP]}
      - {expect: error, says: [clusterIP, immutable]}

  - name: null-in-a-map
    steps:
      - commit: {config.yaml: {<<: *config, data: {a: null}}, web.yaml: *web}
      - {change: web.yaml, set: {/spec/template/spec/containers/0/resources: {limits: {cpu: null, memory: 1Gi}}}}
      - expect: in-sync
      - {live: configmap/app-config, has: {/data/a: ""}}
      - {live: deployment/web, has: {/spec/template/spec/containers/0/resources/limits: {memory: 1Gi}}}

  # A template that quotes an empty value leaves a null. A create makes an empty string of it.
  - name: null-in-each-map-of-strings
    steps:
      - commit:
          config.yaml: {<<: *config, metadata: {name: app-config, labels: {a: null, b: "1"}, annotations: {a: null}}, binaryData: {bytes: null}}
          secret.yaml: {apiVersion: v1, kind: Secret, metadata: {name: login}, data: {a: null}, stringData: {b: null}}
          web.yaml: *web
      - {change: web.yaml, set: {/spec/template/metadata/annotations: {a: null}, /spec/template/spec/nodeSelector: {a: null}}}
      - expect: in-sync
      - {live: configmap/app-config, has: {/metadata/labels/a: "", /metadata/labels/b: "1", /metadata/annotations/a: "", /binaryData/bytes: ""}}
      - {live: secret/login, has: {/data: {a: "", b: ""}}}
      - {live: deployment/web, has: {/spec/template/metadata/annotations/a: "", /spec/template/spec/nodeSelector: {a: ""}}}
      - kubectl: patch secret login -p '{"data":{"a":null}}'
      - kubectl: label configmap app-config a=x --overwrite
      - {expect: modified, objects: [Secret/login, ConfigMap/app-config]}

  - name: sources-switched-by-hand
    steps:
      - commit:
          fleet.yaml: *correcting
          agent.yaml: &sources
            <<: *daemons
            spec:
              selector: {matchLabels: {app: db}}
              template:
                metadata: {labels: {app: db}}
                spec:
                  volumes: [{name: v, emptyDir: {}}]
                  containers: [{name: db, image: "db:1", env: [{name: A, value: "1"}], livenessProbe: {httpGet: {port: 80}}}]
      - expect: in-sync
      - kubectl: &switch >-
          patch daemonset agent -p '{"spec":{"template":{"spec":{"priorityClassName":"theirs",
          "volumes":[{"name":"v","emptyDir":null,"secret":{"secretName":"s"}}],
          "containers":[{"name":"db","env":[{"name":"A","value":null,"valueFrom":{"fieldRef":{"fieldPath":"metadata.name"}}}],
          "livenessProbe":{"httpGet":null,"tcpSocket":{"port":80}}}]}}}}'
      - expect: in-sync
      - live: daemonset/agent
        has: {/spec/template/spec/volumes: [{name: v, emptyDir: {}}], /spec/template/spec/containers/0/env: [{name: A, value: "1"}], /spec/template/spec/priorityClassName: theirs}
        lacks: [/spec/template/spec/containers/0/livenessProbe/tcpSocket]

  - name: sources-switched-in-git-after-adoption
    steps:
      - {kubectl: apply -f -, stdin: *sources}
      - commit: {agent.yaml: *sources, fleet.yaml: {helm: {takeOwnership: true}}}
      - expect: in-sync
      - change: agent.yaml
        set:
          /spec/template/spec/volumes/0: {name: v, configMap: {name: c}}
          /spec/template/spec/containers/0/env/0: {name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          /spec/template/spec/containers/0/livenessProbe: {exec: {command: [check]}}
      - expect: in-sync
      - {live: daemonset/agent, lacks: [/spec/template/spec/volumes/0/emptyDir, /spec/template/spec/containers/0/env/0/value, /spec/template/spec/containers/0/livenessProbe/httpGet]}
      - {change: agent.yaml, remove: [/spec/template/spec/containers/0/livenessProbe, /spec/template/spec/volumes]}
      - expect: in-sync
      - {live: daemonset/agent, lacks: [/spec/template/spec/containers/0/livenessProbe, /spec/template/spec/volumes]}

  - name: strict-after-adoption
    steps:
      - {kubectl: apply -f -, stdin: &adopted [*db, *cron, *service, *job, *secret]}
      - commit: {all.yaml: *adopted, fleet.yaml: {helm: {takeOwnership: true}, diff: {strict: true}}}
      - expect: in-sync
      - kubectl: patch service web -p '{"spec":{"sessionAffinity":"ClientIP"}}'
      - kubectl: patch secret login -p '{"stringData":{"extra":"added-password"}}'
      - kubectl: set resources statefulset/db --limits=cpu=1
      - {expect: modified, objects: [Service/web, Secret/login, StatefulSet/db], hides: [added-password, YWRkZWQtcGFzc3dvcmQ]}
      - {change: fleet.yaml, set: {/correctDrift: {enabled: true}}}
      - expect: in-sync
      - {live: service/web, has: {/spec/sessionAffinity: None}}
      - {live: secret/login, lacks: [/data/extra]}

  - name: autoscaler-outside-the-bundle
    steps:
      - commit: {db.yaml: *db}
      - expect: in-sync
      - kubectl: create -f -
        stdin: &hpa {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: db}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: db}, maxReplicas: 9}}
      - kubectl: &scale patch statefulset db --subresource=scale --field-manager=kube-controller-manager --type=merge -p '{"spec":{"replicas":6}}'
      - expect: in-sync
      - kubectl: delete hpa db
      - {expect: modified, objects: [StatefulSet/db]}

  - name: autoscaler-outranks-git-until-it-is-removed
    steps:
      - commit: {db.yaml: *db, hpa.yaml: *hpa}
      - expect: in-sync
      - kubectl: *scale
      - {change: db.yaml, set: {/spec/replicas: 3}}
      - expect: in-sync
      - {live: statefulset/db, has: {/spec/replicas: 6}}
      - commit: {hpa.yaml: null}
      - expect: in-sync
      - {live: statefulset/db, has: {/spec/replicas: 3}}

  - name: autoscaled-workload-stopped-in-git
    steps:
      - commit: {db.yaml: *db, hpa.yaml: *hpa}
      - expect: in-sync
      - {change: db.yaml, set: {/spec/replicas: 0}}
      - expect: in-sync
      - {live: statefulset/db, has: {/spec/replicas: 0}}
      - {change: db.yaml, set: {/spec/replicas: 2}}
      - expect: in-sync
      - {live: statefulset/db, has: {/spec/replicas: 2}}

  - name: rejected-secrets-stay-hidden
    steps:
      - commit: {secret.yaml: *secret}
      - expect: in-sync
      - {change: secret.yaml, set: {/stringData: {"bad key": second-password}}}
      - {expect: error, hides: &passwords [first-password, Zmlyc3QtcGFzc3dvcmQ, second-password, c2Vjb25kLXBhc3N3b3Jk]}
      - commit: {secret.yaml: {apiVersion: v1, kind: Secret, metadata: {name: login}, stringdata: {password: second-password}}}
      - {expect: error, says: [stringdata], hides: *passwords}
      - commit: {secret.yaml: {<<: *secret, metadata: {name: pull}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: second-password}}}
      - {expect: error, hides: *passwords}

  - name: emptied-in-git
    steps:
      - {kubectl: apply -f -, stdin: [*config, *secret, *service]}
      - commit: {all.yaml: [*config, *secret, *service], fleet.yaml: {helm: {takeOwnership: true}}}
      - expect: in-sync
      - {change: all.yaml, set: {/0/data: {}, /1/stringData: null, /2/spec/selector: null}}
      - expect: in-sync
      - {live: configmap/app-config, lacks: [/data]}
      - {live: secret/login, lacks: [/data]}
      - {live: service/web, lacks: [/spec/selector]}

  - name: pod-image-changed
    steps:
      - {kubectl: create serviceaccount runner}
      - commit: {pod.yaml: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {serviceAccountName: runner, tolerations: [{key: k, operator: Exists}], containers: [{name: c, image: "i:1"}]}}}
      - expect: in-sync
      - {change: pod.yaml, set: {/spec/containers/0/image: "i:2"}}
      - expect: in-sync
      - kubectl: set image pod/p c=i:3
      - {expect: modified, hides: [tolerations]}
