# A rule inside a list changes nothing that it does not name.
cases:
  # A controller puts a named entry before git's, which has no name. The rule picks only the controller's, and git's must stay.
  - name: correction-keeps-an-unnamed-entry
    steps:
      - commit:
          crd.yaml: *crd
          widget.yaml: {<<: *widget, spec: {colour: red, peers: [{token: main, weight: 100}]}}
          fleet.yaml: {<<: *correcting, diff: {comparePatches: [{kind: Widget, jsonPointers: ["/spec/peers/[name=preview]"]}]}}
      - expect: in-sync
      - kubectl: patch widgets.$NS.example.com w --field-manager=canary --type=json -p '[{"op":"add","path":"/spec/peers/0","value":{"name":"preview","token":"trial","weight":1}}]'
      - expect: in-sync
      - {live: widgets.$NS.example.com/w, has: {/spec/peers: [{name: preview, token: trial, weight: 1}, {token: main, weight: 100}]}}

  # A controller appends an ignored entry, and git then appends another. The list must hold all three, in any order.
  - name: ignored-entry-survives-an-entry-in-its-place
    steps:
      - commit:
          webhooks.yaml:
            <<: *webhooks
            webhooks: [{<<: *webhook, namespaceSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]}}]
          fleet.yaml:
            diff: {comparePatches: [{kind: ValidatingWebhookConfiguration, jsonPointers: ["/webhooks/0/namespaceSelector/matchExpressions/[key=system]"]}]}
      - expect: in-sync
      - kubectl: >-
          patch validatingwebhookconfiguration $NS --field-manager=enforcer --type=json
          -p '[{"op":"add","path":"/webhooks/0/namespaceSelector/matchExpressions/-","value":{"key":"system","operator":"DoesNotExist"}}]'
      - expect: in-sync
      - {change: webhooks.yaml, set: {/webhooks/0/namespaceSelector/matchExpressions: [{key: skip, operator: DoesNotExist}, {key: trial, operator: DoesNotExist}]}}
      - expect: in-sync
      - live: validatingwebhookconfiguration/$NS
        has: {/webhooks/0/namespaceSelector/matchExpressions/2/operator: DoesNotExist}
        lacks: [/webhooks/0/namespaceSelector/matchExpressions/3]

  # An index means git's entry, wherever it is live. A correction removes a stray entry before it, and takes no value from that one.
  - name: index-behind-an-unnamed-addition
    steps:
      - commit:
          crd.yaml: *crd
          widget.yaml: {<<: *widget, spec: {colour: red, peers: [{name: main, token: main, weight: 100}]}}
          fleet.yaml: {<<: *correcting, diff: {comparePatches: [{kind: Widget, jsonPointers: [/spec/peers/0/weight]}]}}
      - expect: in-sync
      - kubectl: patch widgets.$NS.example.com w --type=json -p '[{"op":"replace","path":"/spec/peers/0/weight","value":80},{"op":"add","path":"/spec/peers/0","value":{"token":"stray","weight":1}}]'
      - expect: in-sync
      - {live: widgets.$NS.example.com/w, has: {/spec/peers: [{name: main, token: main, weight: 80}]}}

  # replace sets a key of a map on both sides, so it also covers a key that an operator has dropped.
  - name: replace-covers-a-dropped-key
    steps:
      - commit:
          crd.yaml: *crd
          widget.yaml: {<<: *widget, spec: {colour: "", size: 2}}
          fleet.yaml:
            diff:
              comparePatches:
                - {apiVersion: $NS.example.com/v1, kind: Widget, namespace: $NS, name: w, operations: [{op: replace, path: /spec/colour, value: any}]}
      - expect: in-sync
      - kubectl: patch widgets.$NS.example.com w --field-manager=operator --type=json -p '[{"op":"remove","path":"/spec/colour"}]'
      - expect: in-sync

  - name: ingress-rule-without-a-host-survives
    steps:
      - commit:
          ingress.yaml: *ingress
          fleet.yaml: {<<: *correcting, diff: {comparePatches: [{kind: Ingress, jsonPointers: ["/spec/rules/[host=preview.example.com]"]}]}}
      - {change: ingress.yaml, set: {/spec/rules: [{http: *paths}]}}
      - expect: in-sync
      - kubectl: patch ingress web --field-manager=previews --type=json -p '[{"op":"add","path":"/spec/rules/0","value":{"host":"preview.example.com"}}]'
      - expect: in-sync
      - {live: ingress/web, has: {/spec/rules: [{host: preview.example.com}, {http: *paths}]}}
      - {change: ingress.yaml, set: {/spec/rules/0/http/paths/0/path: /shop}}
      - expect: in-sync
      - {live: ingress/web, has: {/spec/rules/0: {host: preview.example.com}, /spec/rules/1/http/paths/0/path: /shop}, lacks: [/spec/rules/1/host, /spec/rules/2]}
      - kubectl: patch ingress web --type=json -p '[{"op":"remove","path":"/spec/rules/1"}]'
      - expect: in-sync
      - {live: ingress/web, has: {/spec/rules/0: {host: preview.example.com}, /spec/rules/1/http/paths/0/path: /shop}, lacks: [/spec/rules/2]}

  - name: rule-follows-one-of-two-variables-with-one-name
    steps:
      - commit:
          web.yaml: *web
          fleet.yaml: {<<: *correcting, diff: {comparePatches: [{kind: Deployment, jsonPointers: [/spec/template/spec/containers/0/env/1/value]}]}}
      - {change: web.yaml, set: {/spec/template/spec/containers/0/env: [{name: A, value: first}, {name: A, value: second}]}}
      - expect: in-sync
      - kubectl: >-
          patch deployment web --type=json
          -p '[{"op":"replace","path":"/spec/template/spec/containers/0/env/1/value","value":"edited"},{"op":"add","path":"/spec/template/spec/containers/0/env/0","value":{"name":"A","value":"stray"}}]'
      - expect: in-sync
      - {live: deployment/web, has: {/spec/template/spec/containers/0/env: [{name: A, value: first}, {name: A, value: edited}]}}

  # The rule names git's entry whole, so an edit to the field that picks it is no drift either.
  - name: named-entry-survives-an-edit-to-its-selector
    steps:
      - commit:
          web.yaml: *web
          fleet.yaml: {<<: *correcting, diff: {comparePatches: [{kind: Deployment, jsonPointers: ["/spec/template/spec/tolerations/[effect=NoSchedule]"]}]}}
      - {change: web.yaml, set: {/spec/template/spec/tolerations: [{key: spot, operator: Exists, effect: NoSchedule}]}}
      - expect: in-sync
      - kubectl: patch deployment web --field-manager=placer --type=json -p '[{"op":"replace","path":"/spec/template/spec/tolerations/0/effect","value":"NoExecute"}]'
      - expect: in-sync
      - {live: deployment/web, has: {/spec/template/spec/tolerations: [{key: spot, operator: Exists, effect: NoExecute}]}}
