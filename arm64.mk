# Runs the core, delivery and compaction suites as linux/arm64 programs, under qemu.
# For a part of them: make test-arm64 ARM64_PACKAGES=./delivery/... TESTFLAGS='-run Crash'
ARM64_PACKAGES ?= . ./internal/suite ./internal/record ./internal/seal ./internal/tree ./internal/segment ./internal/index \
	./internal/vectors/... ./internal/durable ./delivery/... ./cmd/lethe-gc

.PHONY: test-arm64

test-arm64:
	scripts/install-test-tools --arm64
	CGO_ENABLED=0 GOOS=linux GOARCH=arm64 scripts/with-postgres go test -vet=off -timeout 2h \
		-exec '"$(CURDIR)/internal/suite/faults/parts/run-arm64"' $(TESTFLAGS) $(ARM64_PACKAGES)
