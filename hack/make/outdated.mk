GOVULNCHECK = go run golang.org/x/vuln/cmd/govulncheck@$(shell awk '$$1 == "govulncheck" { print $$2 }' internal/pins/pins.txt)

.PHONY: outdated vulncheck

outdated: ## Compare the pinned programs, images and charts with their newest releases
	@go run ./pkg/internal/dev/outdated

vulncheck: ## Look for known holes in the Go code that dozekube calls
	$(GOVULNCHECK) ./...
	cd e2eframework && $(GOVULNCHECK) ./...
