version: "2"

run:
  tests: true
  build-tags: [samples, release, upgrade, bench]

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, forbidigo, gocritic, misspell, revive, unconvert]
  settings:
    depguard:
      rules:
        # Decisions are pure. The permit takes a context, because it sends the deletion.
        pure:
          files: ["**/agent/internal/core/*.go", "**/agent/internal/gate/*.go", "!**/gate/permit.go", "!$test"]
          deny:
            - {pkg: context, desc: "a decision sends no request"}
            - {pkg: net, desc: "a decision sends no request"}
            - {pkg: os, desc: "a decision reads nothing but its arguments"}
            - {pkg: sync, desc: "a decision starts no goroutine"}
            - {pkg: golang.org/x/sync, desc: "a decision starts no goroutine"}
            - {pkg: math/rand, desc: "a decision is repeatable"}
            - {pkg: crypto/rand, desc: "a decision is repeatable"}
            - {pkg: k8s.io/client-go, desc: "a decision sends no request"}
            - {pkg: sigs.k8s.io/controller-runtime, desc: "a decision sends no request"}
            - {pkg: github.com/plumbline-gitops/plumbline/internal/kube, desc: "a decision sends no request"}
    forbidigo:
      analyze-types: true
      forbid:
        - {pattern: '^(time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)|v1\.Now|v1\.NowMicro)$', msg: "clock: take the time from Facts.Now"}
        - {pattern: '^(kube\.(Client|View)|gate\.Server)\.Delete$', msg: "deletion: only a gate.Permit deletes what is deployed"}
        - {pattern: '^kube\.(Client|View)\.DeleteNamed$', msg: "bookkeeping: this is for Plumbline's own records and statuses"}
  exclusions:
    rules:
      - {linters: [forbidigo], text: "clock:", path-except: "agent/internal/(core|gate)/"}
      - {linters: [forbidigo], text: "deletion:", path: "agent/internal/gate/permit.go|_test.go"}
      - {linters: [forbidigo], text: "bookkeeping:", path: "internal/(record|status|history)/|_test.go"}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
