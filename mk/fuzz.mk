.PHONY: fuzz

# Runs each fuzz target for FUZZTIME. `make test` runs only their seeds and what
# earlier runs found, which go test leaves in the package's testdata/fuzz.
# Go sometimes reports the end of FUZZTIME as a failure with no input, which is let pass.
FUZZTIME ?= 1m
fuzz:
	@grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z]*' api internal | sed 's/:func / /' | while read -r file target; do \
		echo "$$target in $$(dirname $$file)"; \
		said=$$(go test -vet=off -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 2s -parallel 1 ./$$(dirname $$file) 2>&1); code=$$?; \
		printf '%s\n' "$$said"; \
		[ $$code = 0 ] || printf '%s\n' "$$said" | grep -qx '    context deadline exceeded' || exit $$code; \
	done
