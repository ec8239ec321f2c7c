.PHONY: bench bench-fleet

bench: bench-fleet

# Prints the fleet figures of docs/performance.md.
CANARIES ?= 1000
bench-fleet:
	cd test/bench && go test -tags bench -bench Fleet -benchtime 1x -timeout 0 -canaries $(CANARIES)
