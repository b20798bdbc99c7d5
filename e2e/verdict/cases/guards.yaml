# Moves, and the guards that stand between a commit and a deletion.
cases:
  - name: move-into-a-broken-bundle-waits
    steps:
      - commit: &two {a/fleet.yaml: *in-namespace, a/config.yaml: *config, a/service.yaml: *service, b/fleet.yaml: *in-namespace, b/other.yaml: *other}
      - expect: in-sync
      - live: service/web
      - commit: {a/service.yaml: null, b/service.yaml: *service, b/broken.yaml: "kind: [unclosed\n"}
      - expect: error
      - live: service/web
      - commit: {b/broken.yaml: null}
      - expect: in-sync
      - live: service/web

  - name: moved-and-changed-at-once
    steps:
      - commit: *two
      - expect: in-sync
      - live: configmap/app-config
      - kubectl: patch configmap app-config -p '{"data":{"b":"edited"}}'
      - commit: {a/config.yaml: null, b/config.yaml: {<<: *config, data: {a: "3"}}}
      - expect: in-sync
      - {live: configmap/app-config, has: {/data: {a: "3"}}}
      - commit: {b/config.yaml: null}
      - expect: in-sync
      - {live: configmap/app-config, gone: true}

  - name: bundles-swap-their-objects
    steps:
      - commit: *two
      - expect: in-sync
      - live: configmap/other
      - live: service/web
      - commit: {a/service.yaml: null, b/service.yaml: *service, b/other.yaml: null, a/other.yaml: *other}
      - expect: in-sync
      - live: configmap/other
      - live: service/web

  - name: node-port-needs-two-commits
    steps:
      - commit: {service.yaml: {<<: *service, spec: {type: NodePort, ports: [{port: 80, nodePort: $NODEPORT}]}}}
      - expect: in-sync
      - {change: service.yaml, set: {/metadata/name: shop}}
      - {expect: error, says: [two commits]}
      - live: service/web
      # One commit is enough if the old Service stays, and only gives the port up.
      - commit: {old.yaml: {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}}
      - expect: in-sync
      - {live: service/shop, has: {/spec/type: NodePort}}

  - name: namespace-is-kept-and-annotations-decide
    steps:
      - commit:
          config.yaml: *config
          rest.yaml:
            - {apiVersion: v1, kind: Namespace, metadata: {name: $NS-kept}}
            - {apiVersion: v1, kind: Namespace, metadata: {name: $NS-pruned, annotations: {plumbline.dev/prune: "true"}}}
            - {<<: *secret, metadata: {name: login, annotations: {helm.sh/resource-policy: keep}}}
      - expect: in-sync
      - commit: {rest.yaml: null}
      - expect: in-sync
      - live: namespace/$NS-kept
      - live: secret/login
      - {live: namespace/$NS-pruned, gone: true}

  - name: empty-bundle-is-allowed-later
    steps:
      - commit: {fleet.yaml: *in-namespace, service.yaml: *service}
      - expect: in-sync
      - commit: {service.yaml: null}
      - {expect: error, says: [allowEmpty]}
      - live: service/web
      - {change: fleet.yaml, set: {/allowEmpty: true}}
      - expect: in-sync
      - {live: service/web, gone: true}

  - name: first-install-refuses-and-later-commits-adopt
    steps:
      - {kubectl: create -f -, stdin: *service}
      - live: service/web
      - commit: {config.yaml: *config, service.yaml: *service}
      - {expect: error, says: [takeOwnership]}
      - {live: configmap/app-config, gone: true}
      - commit: {service.yaml: null}
      - expect: in-sync
      - commit: {service.yaml: *service}
      - expect: in-sync
      - live: service/web

  - name: unlabelled-object-is-still-pruned
    steps:
      - commit: {config.yaml: *config, secret.yaml: *secret}
      - expect: in-sync
      - {kubectl: replace -f -, stdin: *secret}
      - expect: in-sync
      - commit: {secret.yaml: null}
      - expect: in-sync
      - {live: secret/login, gone: true}

  # A chart reads a file that has moved to Git LFS. The pointer must not replace what runs.
  - name: chart-embeds-an-lfs-pointer
    steps:
      - commit:
          fleet.yaml: *in-namespace
          Chart.yaml: *chart
          files/words.txt: real words
          templates/config.yaml: |
            apiVersion: v1
            kind: ConfigMap
            metadata: {name: words}
            data: {words: {{ .Files.Get "files/words.txt" | quote }}}
      - expect: in-sync
      - commit:
          files/words.txt: |
            version https://git-lfs.github.com/spec/v1
            oid sha256:0000000000000000000000000000000000000000000000000000000000000000
            size 10
      - {expect: error, says: [words.txt, LFS]}
      - {live: configmap/words, has: {/data/words: real words}}
