.PHONY: conformance

conformance: setup-test build parts ## Run Kubernetes' conformance tests, or those that have not passed yet (slow; PART=sig-apps picks some)
	go test -tags long -run '^TestConformance$$' -v -count 1 -timeout 0 ./test/e2e/conformance -part '$(PART)'
