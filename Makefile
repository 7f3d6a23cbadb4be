# `make help` lists the targets.
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X github.com/dozekube/dozekube/pkg/internal/base/version.Version=$(VERSION)
# The node's base image that was published for a release, as REPOSITORY@DIGEST. Without one, start builds it.
ifdef NODE_BASE
ifneq ($(words $(subst @sha256:, ,$(NODE_BASE))),2)
$(error NODE_BASE must be REPOSITORY@sha256:DIGEST)
endif
LDFLAGS += -X github.com/dozekube/dozekube/pkg/internal/parts/bundle.PublishedBase=$(NODE_BASE)
endif
BINARY := bin/dozekube
BENCH ?= .
E2E ?= ...
# The packages whose point is concurrency. The race detector needs its own build of all they import.
RACE := ./pkg/autopause/... ./pkg/reaper/... ./pkg/internal/addon/manager ./pkg/internal/addon/apply ./pkg/internal/node/fileset ./pkg/internal/session ./pkg/internal/cluster/converge ./pkg/internal/cluster/nodes
# The tests that spend minutes waiting for a sleep go first, so that the others fill that time.
SLEEPERS := $(addprefix ./test/e2e/,autopause twin catalogue multinode reaper)

export CGO_ENABLED := 0
export PATH := $(CURDIR)/.tools/bin:$(PATH)
# The linter caches findings with their files' paths, so checkouts that share a cache get each other's.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache

.DEFAULT_GOAL := build
.NOTPARALLEL:
.PHONY: build run test test-unit test-e2e test-long lint bench clean help node-binaries setup-run setup-test setup-lint

build: node-binaries ## Build bin/dozekube, with the node's programs embedded
	GOGC=400 go build -ldflags '$(LDFLAGS)' -o $(BINARY) ./cmd/dozekube

# The build and the parts are made side by side, so that one compiles while the other downloads.
run: setup-run ## Start a cluster, and watch it fall asleep and wake
	@hack/parts.sh node & parts=$$!; $(MAKE) --no-print-directory build; built=$$?; wait $$parts && [ $$built = 0 ]
	@hack/demo.sh

test: test-unit test-e2e ## Run the unit and end-to-end tests

test-unit: setup-test ## Run the tests that need no cluster
	go test $$(go list ./... | grep -v /test/)
	CGO_ENABLED=1 go test -race $(RACE)

test-e2e: setup-test build parts ## Run the tests on real clusters (E2E=folder picks one of test/e2e)
	go test -count 1 -p 4 -parallel 4 -timeout 30m $(if $(filter ...,$(E2E)),$(SLEEPERS)) ./test/e2e/$(E2E)

test-long: setup-test build parts ## Run the tests that are too slow for make test (E2E=folder picks some)
	go test -tags long -run '^TestLong' -count 1 -p 1 -timeout 4h ./test/e2e/$(E2E)
	$(if $(filter ... run,$(E2E)),go test -tags long -count 1 ./pkg/testcluster)

lint: setup-lint ## Run go vet and golangci-lint on all code, and actionlint on the workflows
	actionlint
	go vet -tags install,long ./...
	golangci-lint run ./...
	cd e2eframework && go mod tidy -diff && golangci-lint run ./...

bench: setup-test build parts ## Run the benchmarks (BENCH=regexp picks some)
	go test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 6h ./test/bench

setup-run setup-test setup-lint:
	@hack/setup.sh $(@:setup-%=%)

clean: ## Remove what was built. The cache and your clusters stay.
	rm -rf bin dist .tools

help: ## List the targets
	@grep -hE '^[a-z0-9-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | sort | expand -t 16

include $(wildcard hack/make/*.mk)
