.PHONY: docs docs-check site setup-docs

docs: ## Rewrite the manual's generated references from the code
	go test ./pkg/cli -run '^TestReference$$' -count 1 -reference '$(CURDIR)/site/content'

site: setup-docs ## Build the manual into site/public, which opens from disk
	hugo --source site --cleanDestinationDir --panicOnWarning --logLevel warn >/dev/null

docs-check: site ## Fail if a generated page is stale or a link is broken
	@hack/docs-check.sh

setup-docs:
	@hack/setup.sh docs
