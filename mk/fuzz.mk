.PHONY: fuzz

# Runs each fuzz target for FUZZTIME. `make test` runs only their seeds and what
# earlier runs found, which go test leaves in the package's testdata/fuzz.
FUZZTIME ?= 1m
fuzz:
	@grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z]*' api internal | sed 's/:func / /' | while read -r file target; do \
		echo "$$target in $$(dirname $$file)"; \
		go test -vet=off -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 2s -parallel 1 ./$$(dirname $$file) || exit; \
	done
