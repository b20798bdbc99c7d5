# Needs Go, git and make. Everything else is fetched on first use.

# No source of programs that needs no root has a browser, so the page's tests need one that is installed.
CHROMIUM ?= $(or $(PLUMBLINE_TEST_CHROMIUM),$(shell for name in chromium chromium-browser google-chrome google-chrome-stable; do command -v $$name && break; done))
PACKAGES ?= $(if $(CHROMIUM),./...,$(shell go list ./... | grep -v /e2e/ui$$))
TESTFLAGS ?=
SKIP ?= TestCases/once
# The quick tier has every package of the product, and these. The slowest start first.
QUICK_E2E = ./e2e/hub ./e2e/verdict ./e2e/charts ./e2e/library ./e2e/faults/access
QUICK_PACKAGES = $(QUICK_E2E) $(shell go list ./... | grep -v -e /e2e/ -e /hack/ -e /bench/)
# These start control planes of their own or run Helm many times, in packages that the quick tier needs for their pure tests.
SLOW_TESTS = TestCharts TestValuesReachTheObjects TestBadValuesAreExplained TestThePageNeedsTLS TestAccess \
	TestAnotherModuleFetchesRendersAndJudges TestControlPlane TestFailedStartQuotesTheLog TestWorkloadsGetTheirStatusFromTheRealControllers
# These have goroutines that share state, or run hubs and agents as daemons. The slowest start first.
RACE_PACKAGES = ./e2e/hub ./e2e/agent ./e2e/faults/server ./agent ./bundle/chartsource ./bundle/internal/... \
	./internal/daemon ./internal/hub/... ./internal/link/... ./internal/ui/...
DEMOFLAGS ?=
STEPS ?=
STORY ?=
SEED ?= 1
SEEDS ?= 40
BENCHFLAGS ?=
FLEETFLAGS ?=
FUZZTIME ?= 30s
IMAGE ?= ghcr.io/plumbline-gitops/plumbline
VERSION ?= $(shell sed -n 's/^appVersion: //p' charts/plumbline-agent/Chart.yaml)
PLATFORMS ?= linux/amd64,linux/arm64

CONTROLLER_GEN = go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0
TEMPL = go run github.com/a-h/templ/cmd/templ@v0.3.1118
GOLANGCI_LINT ?= $(if $(shell command -v golangci-lint),golangci-lint,go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2)
GORELEASER ?= $(if $(shell command -v goreleaser),goreleaser,go run github.com/goreleaser/goreleaser/v2@v2.17.0)

.PHONY: help build programs test test-quick test-race test-samples lint demo screenshots generate chart-files image chart-packages release test-release test-upgrade test-faults test-model test-helm test-simulation test-proofs fuzz bench bench-cluster bench-fleet shipped

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-15s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/plumbline
	go build -o bin/plumbline ./cmd/plumbline

programs: ## Find or install etcd, Kubernetes and Helm, and print their folders
	@go run ./hack/programpath

# The programs come first, so that building them does not count against a test's time limit.
test: programs ## Run the tests on real control planes, with each verdict case in one mode
	GOGC=400 go test -p 3 -timeout 25m -skip '$(SKIP)' $(TESTFLAGS) $(PACKAGES)
	@$(if $(CHROMIUM),,echo "NOT RUN: e2e/ui, which tests the web page. Install Chromium or Chrome to include it.")

test-race: programs ## Run the concurrent code and the quick tier's verdict cases under the race detector
	go test -race -p 2 -timeout 40m $(TESTFLAGS) $(RACE_PACKAGES)
	go test -race -short $(TESTFLAGS) ./e2e/verdict

# The processor is the limit here, so the linker, the tests and the servers trade memory for time.
test-quick: programs ## Run the pure tests and chosen stories on real control planes
	GOGC=400 go test -short -count=1 -vet=off -p 4 -timeout 10m -skip '^($(shell echo $(SLOW_TESTS) | tr ' ' '|'))$$' $(TESTFLAGS) $(QUICK_PACKAGES)

# The linter's cache holds absolute paths. Shared with a checkout that is gone, it reports generated code too.
lint: ## Run golangci-lint
	GOLANGCI_LINT_CACHE=$(CURDIR)/bin/lint-cache $(GOLANGCI_LINT) run

demo: build ## Show Plumbline on a local control plane, and leave it running
	@go build -o bin/demo ./hack/demo
	@exec bin/demo $(DEMOFLAGS)

screenshots: build ## Remake the pictures in docs/images from the demo; needs Chromium
	go build -o bin/demo ./hack/demo
	go run ./hack/screenshots

generate: ## Regenerate the deep-copy code, the CRDs, the page's templates, the charts' copies and the reference
	$(CONTROLLER_GEN) object crd paths=./api/v1alpha1 output:crd:dir=internal/crds
	$(TEMPL) generate -path internal/ui
	@$(MAKE) --no-print-directory chart-files
	go test ./internal/cli -run TestReferenceIsCurrent -update

chart-files: ## Copy the CRDs and charts/shared into both charts
	rm -rf charts/*/files/crds charts/*/templates/shared
	for chart in charts/plumbline-*; do cp -R charts/shared $$chart/templates/ && mkdir $$chart/files/crds || exit; done
	cp internal/crds/*_gitrepos.yaml internal/crds/*_bundledeployments.yaml internal/crds/*_histories.yaml charts/plumbline-agent/files/crds/
	cp internal/crds/*.yaml charts/plumbline-hub/files/crds/

image: ## Build IMAGE:VERSION for PLATFORMS with docker buildx, and push it
	docker buildx build --platform $(PLATFORMS) --build-arg VERSION=$(VERSION) --tag $(IMAGE):$(VERSION) --push .

chart-packages: ## Package both charts as VERSION, into bin/charts
	rm -rf bin/charts
	helm package --version $(VERSION) --app-version $(VERSION) --destination bin/charts charts/plumbline-*

release: chart-packages ## Publish the archives and the charts of the checked-out tag
	$(GORELEASER) release --clean

test-release: programs ## Run the binaries from a release archive and from go install, both built from HEAD
	go mod download
	GORELEASER='$(GORELEASER)' go test -count=1 -timeout 45m -tags release $(TESTFLAGS) ./e2e/release

test-upgrade: programs ## Upgrade from the last release, built from git's history, and look for names that are gone
	go test -count=1 -timeout 30m -tags upgrade $(TESTFLAGS) ./e2e/upgrade

test-samples: programs ## Deploy the repositories in the folder that PLUMBLINE_TEST_SAMPLES names
	go test -count=1 -tags samples $(TESTFLAGS) ./e2e/samples ./e2e/hub ./internal/cli -run 'Prometheus|Example'

test-faults: programs ## Run every crash point and every fault; make test runs a sample of them
	PLUMBLINE_TEST_FAULTS=all go test -count=1 -p 1 -timeout 90m $(TESTFLAGS) ./e2e/faults/...

test-model: programs ## Play STEPS random steps from SEED against an oracle
	PLUMBLINE_TEST_STEPS=$(or $(STEPS),10000) PLUMBLINE_TEST_SEED=$(SEED) go test -count=1 -timeout 0 -v -run TestModel $(TESTFLAGS) ./e2e/faults/model

test-helm: programs ## Play SEEDS generated charts from SEED through the helm program and the agent
	PLUMBLINE_TEST_SEEDS=$(SEEDS) PLUMBLINE_TEST_SEED=$(SEED) go test -count=1 -timeout 0 -v -run TestHelm/like-helm $(TESTFLAGS) ./e2e/helm

test-simulation: ## Simulate STEPS steps from SEED without a server, or replay STORY
	PLUMBLINE_TEST_STEPS=$(or $(STEPS),1000000) PLUMBLINE_TEST_SEED=$(SEED) PLUMBLINE_TEST_STORY=$(STORY) \
		go test -count=1 -timeout 0 -v -run TestSimulation $(TESTFLAGS) ./agent/internal/simulation

test-proofs: ## Remove each proof from the gate in turn, and check that the simulation notices
	PLUMBLINE_TEST_PROOFS=1 go test -count=1 -v -run TestEachProof $(TESTFLAGS) ./agent/internal/simulation

fuzz: ## Fuzz each parser for FUZZTIME
	@git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=: read -r file name; do \
		go test -run '^$$' -fuzz "^$${name#func }$$" -fuzztime $(FUZZTIME) ./$$(dirname $$file) || exit; done

shipped: ## Build bin/plumbline-shipped as a release is built
	CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o bin/plumbline-shipped ./cmd/plumbline

bench: ## Run both benchmarks, one after the other; keep the machine quiet
	@$(MAKE) --no-print-directory bench-cluster
	@$(MAKE) --no-print-directory bench-fleet

bench-cluster: programs shipped ## Measure one agent beside kubectl and Flux's apply library
	PLUMBLINE_TEST_BINARY=$(CURDIR)/bin/plumbline-shipped go test -tags bench -run '^$$' -bench . -benchtime 1x -timeout 0 ./bench/cluster $(BENCHFLAGS)

bench-fleet: programs shipped ## Measure a hub with 500 simulated clusters
	go run ./bench/fleet -binary bin/plumbline-shipped $(FLEETFLAGS)
