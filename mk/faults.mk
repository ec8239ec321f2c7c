.PHONY: test-faults

# Prints the counts of docs/faults.md. RUN narrows it: make test-faults RUN=Quota
test-faults:
	cd test/faults && go test -tags faults -count 1 -parallel 8 -timeout 40m -v -run '$(RUN)'
