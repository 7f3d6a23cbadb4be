# The node architectures whose programs the CLI embeds.
NODE_ARCHES ?= $(shell go env GOARCH)

.PHONY: node-binaries bundle parts

node-binaries:
	@hack/node-binaries.sh $(NODE_ARCHES)

bundle: ## Fill the cache with stand-ins, so that start --offline works
	@hack/bundle.sh

parts: ## Fill the cache with the official parts, or with stand-ins if those cannot be had
	@hack/parts.sh
