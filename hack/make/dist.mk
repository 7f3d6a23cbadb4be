PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

.PHONY: build-all-nodes install uninstall dist cross test-install

# A make of its own, since `build` may already have run with fewer architectures.
build-all-nodes:
	@$(MAKE) --no-print-directory build NODE_ARCHES='amd64 arm64'

install: build-all-nodes ## Install dozekube and its completions under PREFIX
	@hack/dist.sh install '$(DESTDIR)$(PREFIX)'

uninstall: ## Remove what make install put under PREFIX
	@hack/dist.sh uninstall '$(DESTDIR)$(PREFIX)'

dist: build-all-nodes ## Make the archives, packages and checksums of a release in dist/
	@LDFLAGS='$(LDFLAGS)' hack/dist.sh release '$(VERSION)' $(PLATFORMS)

cross: ## Check that the CLI compiles and links for every platform
	@hack/dist.sh cross $(PLATFORMS)

test-install: setup-test build parts ## Run the main job with a copy from the .deb and one from go install
	go test -tags install -count 1 -timeout 1h -v ./test/e2e/install
