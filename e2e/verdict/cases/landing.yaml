# Valid commits that a dry run against the cluster as it is would refuse.
cases:
  - name: limit-raised-with-the-claim-that-needs-it
    steps:
      - commit:
          config.yaml: *config
          limits.yaml: &limits {apiVersion: v1, kind: LimitRange, metadata: {name: limits}, spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 500Mi}}]}}
      - expect: in-sync
      - commit:
          config.yaml: {<<: *config, data: {a: "3"}}
          claim.yaml: &claim
            apiVersion: v1
            kind: PersistentVolumeClaim
            metadata: {name: data}
            spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
      - {expect: error, says: [maximum storage]}
      # An invalid object still stops everything, the new limit included.
      - commit:
          limits.yaml: {<<: *limits, spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 5Gi}}]}}
          invalid.yaml: {<<: *other, data: {not a key: x}}
      - {expect: error, says: [not a key]}
      - {live: limitrange/limits, has: {/spec/limits/0/max/storage: 500Mi}}
      - {live: configmap/app-config, has: {/data/a: "1"}}
      - commit: {invalid.yaml: null}
      - expect: in-sync
      - live: pvc/data
  - name: quota-raised-and-then-removed
    steps:
      - commit:
          quota.yaml: &quota {apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {secrets: "0", services: "0"}}}
      - expect: in-sync
      - {live: resourcequota/quota, has: {/status/used/secrets: "0"}}
      - commit: {quota.yaml: {<<: *quota, spec: {hard: {secrets: "1", services: "0"}}}, secret.yaml: *secret}
      - expect: in-sync
      - commit: {quota.yaml: null, service.yaml: *service}
      - expect: in-sync
      - live: service/web
  - name: pod-security-relaxed-with-the-pod-that-needs-it
    steps:
      - commit:
          fleet.yaml: {defaultNamespace: $NS, namespaceLabels: {pod-security.kubernetes.io/enforce: restricted}}
          space.yaml: &space {apiVersion: v1, kind: Namespace, metadata: {name: $NS-own, labels: {pod-security.kubernetes.io/enforce: restricted}}}
      - expect: in-sync
      - commit:
          fleet.yaml: {defaultNamespace: $NS, namespaceLabels: {pod-security.kubernetes.io/enforce: baseline}}
          space.yaml: {<<: *space, metadata: {name: $NS-own, labels: {pod-security.kubernetes.io/enforce: baseline}}}
          pod.yaml: &pod {apiVersion: v1, kind: Pod, metadata: {name: tool}, spec: {containers: [{name: tool, image: "tool:1"}]}}
          # Its account is new, so its first dry run comes after the first write.
          account.yaml: {apiVersion: v1, kind: ServiceAccount, metadata: {name: tool, namespace: $NS-own}}
          late.yaml: {<<: *pod, metadata: {name: tool, namespace: $NS-own}, spec: {serviceAccountName: tool, containers: [{name: tool, image: "tool:1"}]}}
      - expect: in-sync
      - live: pod/tool
  - name: class-allows-the-expansion-that-comes-with-it
    steps:
      - commit:
          class.yaml: &class {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: example.com/disk}
          claim.yaml: *claim
      - expect: in-sync
      - kubectl: patch pvc data --subresource=status -p '{"status":{"phase":"Bound","capacity":{"storage":"1Gi"}}}'
      - commit:
          class.yaml: {<<: *class, allowVolumeExpansion: true}
          claim.yaml: {<<: *claim, spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}
      - expect: in-sync
      - {live: pvc/data, has: {/spec/resources/requests/storage: 2Gi}}
  - name: dead-webhook-is-mended
    steps:
      - commit:
          config.yaml: *config
          hooks.yaml: &guarding
            <<: *webhooks
            webhooks:
              - &dead
                <<: *webhook
                failurePolicy: Fail
                namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
                rules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [configmaps]}]
      - expect: in-sync
      - commit: {config.yaml: {<<: *config, data: {a: "3"}}}
      - {expect: error, says: [failed calling webhook]}
      - commit: {hooks.yaml: {<<: *guarding, webhooks: [{<<: *dead, failurePolicy: Ignore}]}}
      - expect: in-sync
      - {live: configmap/app-config, has: {/data/a: "3"}}
  - name: dead-webhook-gets-its-new-backend
    steps:
      - commit: {config.yaml: *config, hooks.yaml: *guarding, web.yaml: *web}
      - expect: in-sync
      - {change: config.yaml, set: {/data/a: "3"}}
      - {change: web.yaml, set: {/spec/template/spec/containers/0/image: "app:2"}}
      - {expect: error, says: [failed calling webhook]}
      - {live: deployment/web, has: {/spec/template/spec/containers/0/image: "app:2"}}
  - name: dead-webhook-of-somebody-else-stops-everything
    steps:
      - {kubectl: create -f -, stdin: *guarding}
      - commit: {config.yaml: *config, web.yaml: *web}
      - expect: in-sync
      - commit: {config.yaml: {<<: *config, data: {a: "3"}}, other.yaml: *other}
      - {expect: error, says: [failed calling webhook]}
      - {live: configmap/other, gone: true}
  - name: dead-webhook-is-removed-through-the-gate
    steps:
      - commit: {config.yaml: *config, hooks.yaml: *guarding}
      - expect: in-sync
      - kubectl: annotate validatingwebhookconfiguration $NS helm.sh/resource-policy=keep
      - commit: {config.yaml: {<<: *config, data: {a: "3"}}, hooks.yaml: null}
      - {expect: error, says: [failed calling webhook, has left git]}
      - live: validatingwebhookconfiguration/$NS
      - kubectl: annotate validatingwebhookconfiguration $NS helm.sh/resource-policy-
      - expect: in-sync
      - {live: validatingwebhookconfiguration/$NS, gone: true}
      - {live: configmap/app-config, has: {/data/a: "3"}}
  - name: policy-and-its-parameter-are-relaxed
    steps:
      - commit:
          allowed.yaml: {<<: *other, data: {k: web}}
          policy.yaml: &policy
            apiVersion: admissionregistration.k8s.io/v1
            kind: ValidatingAdmissionPolicy
            metadata: {name: $NS}
            spec: &rules
              paramKind: {apiVersion: v1, kind: ConfigMap}
              matchConstraints:
                namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
                resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]
              validations: [{expression: "object.metadata.name == params.data.k"}]
          binding.yaml:
            apiVersion: admissionregistration.k8s.io/v1
            kind: ValidatingAdmissionPolicyBinding
            metadata: {name: $NS}
            spec: {policyName: $NS, validationActions: [Deny], paramRef: {name: other, namespace: $NS, parameterNotFoundAction: Deny}}
      - expect: in-sync
      - commit: {allowed.yaml: {<<: *other, data: {k: login}}, secret.yaml: *secret}
      - expect: in-sync
      - commit: {policy.yaml: {<<: *policy, spec: {<<: *rules, validations: [{expression: "true"}]}}, second.yaml: {<<: *secret, metadata: {name: second}}}
      - expect: in-sync
      - live: secret/second
  - name: definition-gains-the-field-that-its-object-uses
    steps:
      - commit: {crd.yaml: *crd, widget.yaml: *widget}
      - expect: in-sync
      - {change: widget.yaml, set: {/spec/shade: dark}}
      - {change: crd.yaml, set: {/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/shade: {type: string}}}
      - expect: in-sync
      - {live: widgets.$NS.example.com/w, has: {/spec/shade: dark}}
  - name: force-recreates-a-service-with-a-pinned-node-port
    steps:
      - commit:
          fleet.yaml: {helm: {force: true}}
          service.yaml: {<<: *service, spec: {type: LoadBalancer, loadBalancerClass: example.com/one, ports: [{name: http, port: 80, nodePort: $SECONDPORT}]}}
      - expect: in-sync
      - live: service/web
      # The server would accept the second use of the port in an update, and not in a create.
      - change: service.yaml
        set: {/spec/loadBalancerClass: example.com/two, /spec/ports/-: {name: dns, port: 53, protocol: UDP, nodePort: $SECONDPORT}}
      - expect: error
      - {live: service/web, has: {/spec/loadBalancerClass: example.com/one}}
      - {change: service.yaml, remove: [/spec/ports/1]}
      - expect: in-sync
      - {live: service/web, recreated: true, has: {/spec/loadBalancerClass: example.com/two}}
  - name: recreated-under-a-quota-that-it-fills
    steps:
      - commit:
          fleet.yaml: {helm: {force: true}}
          quota.yaml: {<<: *quota, spec: {hard: {count/jobs.batch: "1", pods: "1", requests.cpu: "1"}}}
      - expect: in-sync
      - {live: resourcequota/quota, has: {/status/used/pods: "0"}}
      - commit:
          job.yaml: *job
          pod.yaml: {<<: *pod, spec: {containers: [{name: tool, image: "tool:1", args: [one], resources: {requests: {cpu: "1"}}}]}}
      - expect: in-sync
      - live: pod/tool
      - {change: pod.yaml, set: {/spec/containers/0/args/0: two, /spec/containers/0/resources/requests/cpu: "2"}}
      - {expect: error, says: [could not be created again, exceeded quota]}
      - {live: pod/tool, has: {/spec/containers/0/args/0: one}}
      - {change: job.yaml, set: {/spec/template/spec/containers/0/image: "migrate:2"}}
      - {change: pod.yaml, set: {/spec/containers/0/resources/requests/cpu: "1"}}
      - expect: in-sync
      - {live: pod/tool, recreated: true, has: {/spec/containers/0/args/0: two}}
      - {live: job/migrate, has: {/spec/template/spec/containers/0/image: "migrate:2"}}
  - name: empty-values-are-filled-by-the-cluster
    steps:
      - commit:
          config.yaml: *config
          claim.yaml: {<<: *claim, spec: {volumeName: "", storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
          service.yaml: {<<: *service, spec: {clusterIP: "", ports: [{port: 80}]}}
          pod.yaml: {<<: *pod, spec: {nodeName: "", containers: [{name: tool, image: "tool:1"}]}}
      - expect: in-sync
      - kubectl: patch pvc data --field-manager=kube-controller-manager -p '{"spec":{"volumeName":"disk-1"}}'
      - kubectl: create --raw /api/v1/namespaces/$NS/pods/tool/binding -f -
        stdin: '{"apiVersion": "v1", "kind": "Binding", "metadata": {"name": "tool"}, "target": {"kind": "Node", "name": "one"}}'
      - expect: in-sync
      - {change: claim.yaml, set: {/metadata/labels: {tier: data}}}
      - {change: service.yaml, set: {/metadata/labels: {tier: web}}}
      - {change: pod.yaml, set: {/spec/containers/0/image: "tool:2"}}
      - expect: in-sync
      - {live: pvc/data, has: {/metadata/labels/tier: data, /spec/volumeName: disk-1}}
      - {live: pod/tool, has: {/spec/containers/0/image: "tool:2", /spec/nodeName: one}}
  - name: empty-values-that-mean-something-are-enforced
    steps:
      - commit: {config.yaml: {<<: *config, data: {a: ""}}, claim.yaml: {<<: *claim, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
      - expect: in-sync
      - kubectl: patch configmap app-config --field-manager=operator -p '{"data":{"a":"filled"}}'
      - {expect: modified, objects: [ConfigMap/app-config]}
      - kubectl: patch pvc data --field-manager=kube-controller-manager -p '{"spec":{"storageClassName":"standard"}}'
      - {change: claim.yaml, set: {/spec/storageClassName: ""}}
      - {expect: error, says: [immutable]}
  - name: default-account-of-a-created-release-namespace
    steps:
      - commit:
          fleet.yaml: {defaultNamespace: $NS-made}
          Chart.yaml: *chart
          # The hook gives the controllers time to fill the namespace.
          templates/hook.yaml: |
            {apiVersion: v1, kind: ConfigMap, metadata: {name: before, annotations: {helm.sh/hook: pre-install}}}
          templates/account.yaml: |
            {apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, automountServiceAccountToken: false}
          templates/authority.yaml: |
            {apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt, labels: {trusted: "yes"}}}
      - expect: in-sync
  - name: default-account-of-a-namespace-in-git
    steps:
      - commit:
          space.yaml: {apiVersion: v1, kind: Namespace, metadata: {name: $NS-own}}
          account.yaml: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: $NS-own}, automountServiceAccountToken: false}
      - expect: in-sync
  - name: default-account-of-a-namespace-that-was-there
    steps:
      - live: serviceaccount/default
      - commit: {account.yaml: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, automountServiceAccountToken: false}}
      - {expect: error, says: [already exists]}
  - name: quota-refuses-a-pod-and-its-account
    steps:
      - commit: {quota.yaml: {<<: *quota, spec: {hard: {count/serviceaccounts: "0"}}}}
      - expect: in-sync
      - {live: resourcequota/quota, has: {/status/hard/count~1serviceaccounts: "0"}}
      - commit:
          quota.yaml: {<<: *quota, spec: {hard: {count/serviceaccounts: "5"}}}
          account.yaml: {apiVersion: v1, kind: ServiceAccount, metadata: {name: tool}}
          pod.yaml: {<<: *pod, spec: {serviceAccountName: tool, containers: [{name: tool, image: "tool:1"}]}}
      - expect: in-sync
      - live: pod/tool
  - name: filled-claim-is-not-recreated
    steps:
      - commit:
          fleet.yaml: {correctDrift: {enabled: true, force: true}, diff: {strict: true}}
          claim.yaml: {<<: *claim, metadata: {name: data, labels: {a: b}, annotations: {plumbline.dev/recreate: "true"}}, spec: {volumeName: "", storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
      - expect: in-sync
      - live: pvc/data
      - kubectl: patch pvc data --field-manager=kube-controller-manager -p '{"spec":{"volumeName":"disk-1"}}'
      - expect: in-sync
      - kubectl: label pvc data a=c --overwrite
      - expect: in-sync
      - {change: claim.yaml, set: {/metadata/labels/a: d}}
      - expect: in-sync
      - {change: claim.yaml, remove: [/spec/volumeName]}
      - expect: in-sync
      - {live: pvc/data, has: {/spec/volumeName: disk-1}}
  - name: invalid-value-that-a-neighbour-gives-up-stops-everything
    steps:
      - commit:
          web.yaml: *web
          worker.yaml: {<<: *web, metadata: {name: worker}}
      - {change: web.yaml, set: {/spec/template/spec/volumes: [{name: data, emptyDir: {}}], /spec/template/spec/containers/0/volumeMounts: [{name: data, mountPath: /data}]}}
      - expect: in-sync
      # One mounts a volume that it does not have, and the other renames its own.
      - {change: worker.yaml, set: {/spec/template/spec/containers/0/volumeMounts: [{name: data, mountPath: /data}]}}
      - {change: web.yaml, set: {/spec/template/spec/volumes/0/name: files, /spec/template/spec/containers/0/volumeMounts/0/name: files}}
      - {expect: error, says: [Not found]}
      - {live: deployment/web, has: {/spec/template/spec/volumes/0/name: data}}
  - name: invalid-empty-value-is-not-taken-as-filled
    steps:
      - commit: {crd.yaml: *crd, widget.yaml: *widget}
      - {change: crd.yaml, set: {/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/mode: {type: string, enum: [auto, manual], default: auto}}}
      - expect: in-sync
      - {change: widget.yaml, set: {/spec/mode: ""}}
      - {expect: error, says: [Unsupported value]}
  - name: renamed-policy-stays-in-force-while-the-commit-is-refused
    steps:
      - commit:
          quota.yaml: {<<: *quota, spec: {hard: {secrets: "1"}}}
          policy.yaml: &lenient
            <<: *policy
            spec: {<<: *rules, paramKind: null, validations: [{expression: "true"}]}
      - expect: in-sync
      - {live: resourcequota/quota, has: {/status/used/secrets: "0"}}
      - commit: {secret.yaml: *secret}
      - expect: in-sync
      # The old Secret is not pruned to make room for the new one.
      - commit: {policy.yaml: {<<: *lenient, metadata: {name: $NS-new}}, secret.yaml: {<<: *secret, metadata: {name: second}}}
      - {expect: error, says: [exceeded quota]}
      - live: validatingadmissionpolicy/$NS-new
      - live: secret/login
