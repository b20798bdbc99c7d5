# Needs Go, git and make. Everything else is fetched on first use.

PACKAGES ?= ./...
TESTFLAGS ?=
DEMOFLAGS ?=

CONTROLLER_GEN = go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0
GOLANGCI_LINT ?= $(if $(shell command -v golangci-lint),golangci-lint,go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2)

# The race detector needs cgo, and cgo needs a C compiler.
RACE ?= $(shell test "$$(go env CGO_ENABLED)" = 1 && command -v $$(go env CC | cut -d' ' -f1) >/dev/null && echo -race)

.PHONY: help build programs test lint demo generate

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-10s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/plumbline
	go build -o bin/plumbline ./cmd/plumbline

programs: ## Find or install etcd, Kubernetes and Helm, and print their folders
	@go run ./hack/programpath

# The programs come first, so that building them does not count against a test's time limit.
test: programs ## Run all tests with the race detector, on real control planes
	@$(if $(RACE),,echo "The race detector needs cgo and a C compiler; testing without it.")
	go test $(RACE) -timeout 25m $(TESTFLAGS) $(PACKAGES)

lint: ## Run golangci-lint
	$(GOLANGCI_LINT) run

demo: build ## Show Plumbline on a local control plane, and leave it running
	@go build -o bin/demo ./hack/demo
	@exec bin/demo $(DEMOFLAGS)

generate: ## Regenerate the deep-copy code and the CRDs from api/
	$(CONTROLLER_GEN) object crd paths=./api/v1alpha1 output:crd:dir=internal/crds
