# docs/development.md describes these targets.

# ARGS goes to go test, or to the program that a target runs.
ARGS ?=
VERSION ?= $(shell git describe --tags --match 'v*' --always --dirty 2>/dev/null || echo dev)
GOLANGCI_LINT ?= $(or $(shell command -v golangci-lint),go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2)

.PHONY: test test-containers test-install lint cross dist tidy bench chaos

test:
	@scripts/test.sh work $(ARGS)

test-containers:
	@CI=true SHEDLOCK_TEST_SOURCE=container scripts/test.sh ./integration/common -run InContainers $(ARGS)

test-install:
	scripts/check-install.sh

lint:
	go vet work
	$(GOLANGCI_LINT) run $$(go list -m -f '{{.Dir}}/...')

# Only checks that the command compiles and links, so nothing is optimized.
cross:
	for target in darwin/arm64 windows/amd64; do \
		CGO_ENABLED=0 GOOS=$${target%/*} GOARCH=$${target#*/} \
			go build -gcflags='all=-N -l -dwarf=false' -ldflags=-w -o /dev/null ./cmd/shedlock || exit; \
	done

# ARGS can choose among the systems, as in ARGS=linux/amd64.
dist:
	go run ./scripts/dist -version $(VERSION) $(ARGS)

tidy:
	scripts/tidy.sh

bench:
	go run ./integration/bench $(ARGS)

chaos:
	go run ./integration/chaos $(ARGS)
