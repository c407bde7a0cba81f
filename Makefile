VERSION ?= $(shell git describe --tags --long --always --dirty --abbrev=12 2>/dev/null)
LDFLAGS ?= -s -w -X github.com/rdmarec/rdmarec/internal/version.stamp=$(VERSION)

.PHONY: build demo check test test-race test-kernel test-readers test-slurm test-lab lint bench clean

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)' -o bin/rdmarec ./cmd/rdmarec

demo: build
	go run ./cmd/internal/demo bin/rdmarec demo

# The quick check: what a change most often breaks.
check:
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go build ./...
	go test ./schema ./query/... ./internal/series ./internal/catalog ./internal/selector
	go test ./cmd/rdmarec -run 'Docs|ReadingScripts|Stored|RealJob'

# make lint runs go vet.
test:
	go test -vet=off -timeout 25m ./...

# The race detector makes tests five times slower, so it gets only the code that runs goroutines.
test-race: export CGO_ENABLED = 1
test-race:
	go test -race -vet=off -skip Perfetto ./recorder/... ./sink ./query ./internal/automark ./internal/capture ./cmd/internal/live \
		./cmd/internal/session ./cmd/internal/share ./cmd/internal/trace ./cmd/internal/wrap
	go test -race -vet=off ./cmd/rdmarec -run 'RecordScripts|Signal|SIGTERM|RowsArrive|StandardError|KilledRecorder|TopRestores|Prometheus'

test-kernel: build
	.ci/guest/test

test-readers: build
	.ci/readers/test

test-slurm: build
	.ci/slurm/test

test-lab: build
	.ci/lab/test

# Cached findings name the files of the checkout that made them, so no other may share them.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/.lint-cache
lint:
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	golangci-lint run ./...
	go vet -tags kernel,manual ./...

bench: build
	go run ./bench $(BENCH)

clean:
	rm -rf bin dist demo

-include .ci/dist.mk
