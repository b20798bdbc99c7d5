# Each case follows a public report against Fleet, Argo CD, kubectl or Kubernetes.
cases:
  # kubernetes/kubernetes#58073: JSON allows characters that YAML does not.
  - name: control-characters
    steps:
      - commit:
          c.yaml: |
            {apiVersion: v1, kind: ConfigMap, metadata: {name: keys, namespace: $NS}, data: {erase: "a\x7Fb", next: "a\x85b", mark: "a\uFEFF\uFFFE"}}
      - expect: in-sync
      - {live: configmap/keys, has: {/data/erase: "a\x7Fb", /data/next: "a\x85b"}}

  # kubernetes/kubernetes#98963 and #118715: a template leaves a list entry empty.
  - name: list-entries-without-a-key
    steps:
      - commit: {web.yaml: *web, account.yaml: {apiVersion: v1, kind: ServiceAccount, metadata: {name: a}, secrets: [{name: null}]}}
      - {change: web.yaml, set: {/spec/template/spec/imagePullSecrets: [null]}}
      - expect: in-sync
      - {change: web.yaml, set: {/spec/template/spec/imagePullSecrets: [{name: registry}]}}
      - expect: in-sync
      - {live: deployment/web, has: {/spec/template/spec/imagePullSecrets: [{name: registry}]}}

  # kubernetes/kubernetes#98963 and argoproj/argo-cd#26619: the live object does not fit its schema.
  - name: live-object-that-an-apply-cannot-read
    steps:
      - commit: {sa.yaml: {apiVersion: v1, kind: ServiceAccount, metadata: {name: a, labels: {a: b}}}}
      - expect: in-sync
      - kubectl: patch serviceaccount a --type=merge -p '{"secrets":[{}],"metadata":{"labels":{"a":"c"}}}'
      - {expect: modified, objects: [ServiceAccount/a]}

  # argoproj/argo-cd#9722: an object that is still in git waits for a finalizer.
  - name: terminating-object-holds-up-no-other
    steps:
      - commit: {config.yaml: *config, held.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: held, finalizers: [example.com/hold]}}}
      - expect: in-sync
      - kubectl: delete configmap/held --wait=false
      - {change: config.yaml, set: {/data/a: "3"}}
      - {expect: error, says: [held, being deleted]}
      - {live: configmap/app-config, has: {/data/a: "3"}}
      - kubectl: patch configmap/held --type=merge -p '{"metadata":{"finalizers":null}}'
      - expect: in-sync
      - live: configmap/held

  # kubernetes/kubernetes#108081: the injected caBundle outlives its webhook.
  - name: conversion-webhook-removed
    steps:
      - commit: {crd.yaml: *crd}
      - {change: crd.yaml, set: {/spec/conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1:1/"}}}}}
      - expect: in-sync
      - kubectl: patch crd widgets.$NS.example.com --type=merge --field-manager=ca-controller -p '{"spec":{"conversion":{"webhook":{"clientConfig":{"caBundle":"LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSFVNSUdIQWhRM0hETGd5MVh2K3AreWZRNjFpMnQxUVhENk9EQUZCZ01yWlhBd0RERUtNQWdHQTFVRUF3d0IKWVRBZ0Z3MHlOakV5TXpFeE5ESXdOVFphR0E4eU1USTJNVEl3TnpFME1qQTFObG93RERFS01BZ0dBMVVFQXd3QgpZVEFxTUFVR0F5dGxjQU1oQU9uVWUzQ1NGWXZDbm94TGF0Wm9TRWRTb1A0T0pBL2dtTm9qN2JvK3BYSlhNQVVHCkF5dGxjQU5CQUM0Zk9wOW9rZThNV3Bpa0ZLdTZLNTlQZWZZK1JUeHBkZTlIaTZQK2c3Tk8vRGVBWVFzdmdoYlcKTDl0SlBkWjFsS1pINGlZaStnd3NyN21yQ3BqM0lBdz0KLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQo="}}}}}'
      - {change: crd.yaml, remove: [/spec/conversion]}
      - expect: in-sync
      - {live: crd/widgets.$NS.example.com, has: {/spec/conversion: {strategy: None}}}

  # argoproj/argo-cd#11972: an object in git has an owner reference to another.
  - name: owner-of-a-wanted-object-is-kept
    steps:
      - commit:
          cron.yaml: {apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {schedule: "0 0 1 1 *", jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: migrate, image: "migrate:1"}]}}}}}}
      - expect: in-sync
      - kubectl: create job migrate --from=cronjob/nightly
      - {live: job/migrate}
      - commit: {cron.yaml: null, job.yaml: *job}
      - expect: in-sync
      - {live: job/migrate}
      - live: cronjob/nightly
      - commit: {job.yaml: null, config.yaml: *config}
      - expect: in-sync
      - {live: cronjob/nightly, gone: true}

  # kubernetes/kubernetes#121855: a Pod that admission has changed cannot be updated.
  - name: pod-changed-at-creation-only
    steps:
      - kubectl: create -f -
        stdin: |
          {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: $NS}, handler: x, scheduling: {nodeSelector: {sandbox: "yes"}}}
      - commit:
          p.yaml: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {runtimeClassName: $NS, nodeSelector: {os: linux}, containers: [{name: c, image: "c:1"}]}}
      - expect: in-sync
      - {change: p.yaml, set: {/spec/containers/0/image: "c:2"}}
      - expect: in-sync
      - {live: pod/p, has: {/spec/containers/0/image: "c:2"}}

  # argoproj/argo-cd#25474 and #17392: an edit puts something in the place of what git sets.
  - name: edits-in-a-console-are-corrected
    steps:
      - commit: {fleet.yaml: *correcting, web.yaml: *web, service.yaml: {<<: *service, spec: {ports: [{port: 80}]}}}
      - {change: web.yaml, set: {/spec/template/spec/containers/0/livenessProbe: {httpGet: {port: 80}}}}
      - expect: in-sync
      - kubectl: patch service web --type=json --field-manager=argocd-server -p '[{"op":"replace","path":"/spec/ports/0/port","value":81}]'
      - kubectl: patch deployment web --type=json --field-manager=rancher -p '[{"op":"replace","path":"/spec/template/spec/containers/0/livenessProbe","value":{"tcpSocket":{"port":80}}}]'
      - expect: in-sync
      - {live: service/web, has: {/spec/ports/0/port: 80}, lacks: [/spec/ports/1]}
      - {live: deployment/web, has: {/spec/template/spec/containers/0/livenessProbe/httpGet/port: 80}}

  # argoproj/argo-cd#9678 and #12238: a Secret is filled on the cluster, and a Service has no selector.
  - name: recreate-keeps-ignored-values-and-endpoints
    steps:
      - commit:
          fleet.yaml: {helm: {force: true}, diff: {comparePatches: [{kind: Secret, jsonPointers: [/data]}]}}
          secret.yaml: {apiVersion: v1, kind: Secret, metadata: {name: login}}
          service.yaml: {apiVersion: v1, kind: Service, metadata: {name: db}, spec: {ports: [{port: 80}]}}
          endpoints.yaml: {apiVersion: v1, kind: Endpoints, metadata: {name: db}, subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]}
      - expect: in-sync
      - kubectl: patch secret login --field-manager=operator -p '{"data":{"key":"YQ=="}}'
      - {change: secret.yaml, set: {/type: example.com/login}}
      - {change: service.yaml, set: {/spec/clusterIP: None}}
      - expect: in-sync
      - live: endpoints/db
      - {change: secret.yaml, set: {/metadata/labels: {a: b}}}
      - expect: in-sync
      - {live: secret/login, has: {/type: example.com/login, /data/key: YQ==}}

  # kubernetes/kubectl#1301 and kubernetes/kubernetes#23160: an undo restores old annotations.
  - name: rollout-undone-after-a-move
    steps:
      - commit: {a/fleet.yaml: *in-namespace, a/web.yaml: *web}
      - expect: in-sync
      - commit: {a: null, b/fleet.yaml: *in-namespace, b/web.yaml: *web, b/c.yaml: *config}
      - {change: b/web.yaml, set: {/spec/template/spec/containers/0/image: "app:2"}}
      - expect: in-sync
      - kubectl: rollout undo deployment/web
      - {expect: modified, objects: [Deployment/web]}
      - commit: {b/web.yaml: null}
      - expect: in-sync
      - {live: deployment/web, gone: true}

  # argoproj/argo-cd#15058: a kind is defined anew with the other scope.
  - name: kind-changes-its-scope
    steps:
      - commit: {crd.yaml: *crd, w.yaml: *widget}
      - expect: in-sync
      - {change: crd.yaml, set: {/spec/scope: Cluster}}
      - expect: error
      - kubectl: delete crd widgets.$NS.example.com
      - expect: in-sync
      - {live: widgets.$NS.example.com/w, lacks: [/metadata/namespace]}

  # argoproj/argo-cd#16058: git and the binder each write a part of a volume's claimRef.
  - name: bound-volume-keeps-its-claim
    steps:
      - commit:
          pv.yaml: {apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /data}, claimRef: {name: data, namespace: $NS}}}
      - expect: in-sync
      - kubectl: patch pv $NS --field-manager=kube-controller-manager -p '{"spec":{"claimRef":{"uid":"1234"}}}'
      - {change: pv.yaml, remove: [/spec/claimRef]}
      - expect: in-sync
      - {change: pv.yaml, set: {/spec/capacity/storage: 2Gi}}
      - expect: in-sync
      - {live: pv/$NS, has: {/spec/claimRef: {name: data, namespace: $NS, uid: "1234"}}}

  # rancher/fleet#3064 and #5647: a namespace's label leaves one of two bundles that set it, and then the other.
  - name: namespace-label-of-two-bundles
    steps:
      - commit:
          a/fleet.yaml: &labelling {defaultNamespace: $NS, namespaceLabels: {team: shop}}
          a/config.yaml: *config
          b/fleet.yaml: *labelling
          b/other.yaml: *other
      - expect: in-sync
      - commit: {a/fleet.yaml: *in-namespace}
      - expect: in-sync
      - {live: namespace/$NS, has: {/metadata/labels/team: shop}}
      - commit: {b/fleet.yaml: *in-namespace}
      - expect: in-sync
      - {live: namespace/$NS, lacks: [/metadata/labels/team]}
