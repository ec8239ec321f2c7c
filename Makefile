export CGO_ENABLED := 0

.PHONY: build generate lint test test-unit test-api test-e2e demo

build:
	go build -o bin/serin ./cmd/serin

generate:
	go generate ./...

# PACKAGES narrows the run: make lint PACKAGES=./internal/judge/...
PACKAGES ?= ./...
# Cached findings hold the path of the checkout that made them, which the path rules of another would miss.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache$(CURDIR)
lint:
	go run ./test/lab/tool golangci-lint run $(PACKAGES)

# The tiers run one after another, so that a cluster never competes with the compiler.
test:
	@status=0; for tier in unit api e2e; do $(MAKE) --no-print-directory test-$$tier || status=1; done; exit $$status

test-unit:
	go test -timeout 10m $$(go list ./... | grep -v -E '/test/(api|e2e)$$')

# Run from its own directory, go test shows the line that says why a tier was skipped.
test-api:
	cd test/api && go test -count 1 -parallel 8 -timeout 15m

test-e2e:
	cd test/e2e && go test -count 1 -parallel 6 -timeout 25m

demo:
	@go run ./test/demo $(if $(KEEP),-keep)

-include mk/*.mk
