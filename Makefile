.DEFAULT_GOAL := help
.PHONY: help build demo test race lint topologies chaos model mutants fuzz bench dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  make %-11s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/recalc
	CGO_ENABLED=0 go build -trimpath -o bin/recalc ./cmd/recalc

demo: ## Run the service on an embedded store, with a sample source
	go run ./cmd/recalc demo

test: ## Run the tests on miniredis, and on a real server if one is on the PATH
	@server=$${RECALC_TEST_SERVER:-$$(command -v redis-server || command -v valkey-server)}; \
	if [ -n "$$server" ]; then echo "Testing on miniredis and on $$("$$server" --version)"; \
	else echo "Testing on miniredis only: install redis-server or valkey-server for the rest"; fi
	@if [ -z "$$RECALC_TEST_POSTGRES$$(command -v initdb || ls /usr/lib/postgresql/*/bin/initdb 2>/dev/null)" ]; then \
	echo "Skipping the PostgreSQL tests: install its server, or name the directory of initdb in RECALC_TEST_POSTGRES"; fi
	go test -p 4 ./...
	go -C test test ./...

race: ## Run the concurrent packages' tests under the race detector
	go test -race . ./cache ./clients/source ./clients/store ./queue ./worker ./internal/entries ./internal/gate ./internal/pg \
		./internal/service/api ./internal/merge

lint: ## Run go vet and golangci-lint on every module
	go vet ./...
	cd test && go vet ./...
	cd bench && go vet ./...
	golangci-lint run ./...
	cd test && golangci-lint run -c ../.golangci.yml ./...
	cd bench && golangci-lint run -c ../.golangci.yml ./...

topologies: ## Run the suites on every topology; SERVERS="redis-server valkey-server"
	test/e2e/matrix.sh $(SERVERS)

chaos: ## Inject faults under load, with an HTTP source and with PostgreSQL; DURATION=2m TOPOLOGY=standalone SEED=n
	go -C test test ./chaos -run TestChaos -count=1 -timeout=0 -v \
		-duration=$(or $(DURATION),2m) -topology=$(or $(TOPOLOGY),standalone) -seed=$(or $(SEED),0)

model: ## Check P1-P4 over 20,000 random interleavings in each refresh mode; SEED=n
	go -C test test ./model -count=1 -timeout=0 -rapid.checks=20000 -rapid.seed=$(or $(SEED),1)

mutants: ## Remove each rule of the protocol in turn, and expect a test to fail
	go -C test test ./mutants -count=1 -timeout=0 -v -mutate

fuzz: ## Run every fuzz target; DURATION=30s each
	@grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z]*' . | sed 's|/[^/]*:func | |' | while read -r package target; do \
		echo "$$package $$target"; \
		go -C "$$package" test -run='^$$' -fuzz="^$$target\$$" -fuzztime=$(or $(DURATION),30s) || exit; \
	done

bench: ## Compare with asynq, BullMQ, River and Graphile Worker; ARGS=-help lists the options
	go -C bench run . $(ARGS)

dist: ## Build release archives into dist/; VERSION=v1.0.0
	deploy/dist.sh $(VERSION)
