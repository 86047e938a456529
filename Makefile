# docs/development.md describes these targets.

# ARGS goes to go test, or to the program that a target runs.
ARGS ?=
VERSION ?= $(shell git describe --tags --match 'v*' --always --dirty 2>/dev/null || echo dev)
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0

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

cross:
	scripts/cross.sh

# ARGS can choose among the systems, as in ARGS=linux/amd64.
dist:
	go run ./scripts/dist -version $(VERSION) $(ARGS)

tidy:
	scripts/tidy.sh

bench:
	go run ./integration/bench $(ARGS)

chaos:
	go run ./integration/chaos $(ARGS)
