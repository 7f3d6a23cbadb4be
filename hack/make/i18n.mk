.PHONY: translations

translations: ## Bring the keys of translations/*.json into step with the code
	go run ./pkg/internal/dev/extract
