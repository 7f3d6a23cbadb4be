# `make help` lists the targets.
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X github.com/dozekube/dozekube/pkg/internal/version.Version=$(VERSION)
BENCH ?= .

export CGO_ENABLED := 0
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.DEFAULT_GOAL := build
.PHONY: build bench help node-binaries

build: node-binaries ## Build bin/dozekube, with the node's programs embedded
	go build -ldflags '$(LDFLAGS)' -o bin/dozekube ./cmd/dozekube

bench: build ## Run the benchmarks (BENCH=regexp picks some)
	go test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 2h ./test/bench

help: ## List the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | sort | expand -t 16

include $(wildcard hack/make/*.mk)
