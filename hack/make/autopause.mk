.PHONY: test-long

test-long: build ## Test the sleeps that are too long for make test
	go test -tags long -run 'ExpiredTokens|LongPause' -timeout 30m ./test/e2e/autopause
