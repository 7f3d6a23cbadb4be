.PHONY: test-long

test-long: build ## Test what needs a sleep of over ten minutes
	go test -tags long -run TestExpiredTokens -timeout 30m ./test/e2e/autopause
