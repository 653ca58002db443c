GOLANGCI_LINT_VERSION := v2.16.0
GOLANGCI_LINT := .tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
LETHEVET := .tools/lethevet
NFPM_VERSION := v2.48.0
NFPM := .tools/nfpm-$(NFPM_VERSION)/nfpm
GOVULNCHECK_VERSION := v1.11.0

# For example: make test TESTFLAGS='-run Erase -v'
TESTFLAGS ?=
# For example: make bench BENCHFLAGS='-rows bulk -runs 5'. -help lists them.
BENCHFLAGS ?=
# For example: make dist PLATFORMS=linux/amd64 VERSION=v1.2.3
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
# For example: make test-install CHECKS='--empty-caches readme'. scripts/test-install lists them.
CHECKS ?=

.PHONY: build test race test-tools lint bench bench-quick demo dist test-install vulncheck

build:
	scripts/build bin

# The race detector slows SQLite 15 times, so `make test` uses it only for the tests that do
# several things at once. `make race` uses it for all.
CONCURRENT := Rac[ei]|Concurren|AtOnce|Replica|Writers|UnderLoad|During|Meanwhile
CONCURRENT_IN := ./account ./internal/suite ./internal/suite/expiring ./internal/suite/forwarding ./internal/suite/restoring \
	./internal/suite/serving ./internal/suite/sourcing

test: test-tools
	CGO_ENABLED=0 scripts/with-postgres go test -vet=off $(TESTFLAGS) ./...
	scripts/with-postgres go test -vet=off -race -run '$(CONCURRENT)' $(TESTFLAGS) $(CONCURRENT_IN)
	scripts/with-postgres go test -vet=off -race $(TESTFLAGS) ./internal/suite/stress

race: test-tools
	scripts/with-postgres go test -race $(TESTFLAGS) ./...

# One test generates a TypeScript client, and installs what that needs with npm.
test-tools:
	@command -v npm >/dev/null || { echo 'make test needs npm, with Node.js 26 or later, for the client in examples/typescript' >&2; exit 1; }
	scripts/install-test-tools

# Without cgo, what the linters compile is what the tests' binaries are built from.
lint: export CGO_ENABLED := 0
lint: $(GOLANGCI_LINT)
	go build -buildvcs=false -o $(LETHEVET) ./cmd/lethevet
	go vet ./...
	go vet -vettool='$(CURDIR)/$(LETHEVET)' ./...
	$(GOLANGCI_LINT) run
	cd bench && go vet ./...
	cd bench && go vet -vettool='$(CURDIR)/$(LETHEVET)' ./...
	cd bench && ../$(GOLANGCI_LINT) run

# /tmp is often held in memory, where a sync costs nothing.
bench: build
	CGO_ENABLED=0 go build -C bench -o ../bin/bench .
	TMPDIR="$${TMPDIR:-/var/tmp}" scripts/with-postgres --durable bin/bench -lethe bin/lethe $(BENCHFLAGS)

bench-quick:
	$(MAKE) bench BENCHFLAGS='-quick $(BENCHFLAGS)'

demo: build
	@scripts/demo

dist: $(NFPM)
	scripts/dist $(NFPM) $(PLATFORMS)

# It uses what `make dist` left in dist/.
test-install:
	scripts/test-install $(CHECKS)

# It asks Go's database of vulnerabilities, so it needs the network and is no part of CI.
vulncheck:
	CGO_ENABLED=0 go run golang.org/x/vuln/cmd/govulncheck@$(GOVULNCHECK_VERSION) ./...

$(NFPM):
	CGO_ENABLED=0 GOBIN='$(CURDIR)/$(@D)' go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)

$(GOLANGCI_LINT):
	GOBIN='$(CURDIR)/$(@D)' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

-include soak.mk arm64.mk
