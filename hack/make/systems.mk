.PHONY: test-official test-wine

PACKAGES ?= $$(GOOS=windows go list ./... | grep -v /test/)

# Unlike make parts, it has no stand-ins to fall back on.
test-official: setup-test build ## Run the main job on the publishers' own downloads
	go run ./pkg/internal/dev/fillcache
	go test -count 1 -timeout 30m ./test/e2e/core

test-wine: setup-run ## Run the unit tests as Windows programs, under Wine (slow; PACKAGES=./pkg/cli picks some)
	hack/wine.sh $(PACKAGES)
