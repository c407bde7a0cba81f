VERSION ?= $(shell git describe --tags --long --always --dirty --abbrev=12 2>/dev/null)
LDFLAGS ?= -s -w -X github.com/rdmarec/rdmarec/internal/version.stamp=$(VERSION)

# The race detector needs a C compiler.
RACE ?= $(shell command -v "$$(go env CC)" >/dev/null 2>&1 && [ "$$(go env CGO_ENABLED)" = 1 ] && echo -race)

.PHONY: build demo check test test-kernel test-readers test-slurm test-lab lint bench clean

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)' -o bin/rdmarec ./cmd/rdmarec

demo: build
	go run ./cmd/internal/demo bin/rdmarec demo

# The quick check: what a change most often breaks, with no race detector.
check:
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go build ./...
	go test ./schema ./query/... ./internal/series ./internal/catalog ./internal/selector
	go test ./cmd/rdmarec -run 'Docs|ReadingScripts|Stored|RealJob'

test:
	go test $(RACE) -timeout 25m ./...

test-kernel: build
	.ci/guest/test

test-readers: build
	.ci/readers/test

test-slurm: build
	.ci/slurm/test

test-lab: build
	.ci/lab/test

lint:
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	golangci-lint run ./...
	go vet -tags kernel,manual ./...

bench: build
	go run ./bench $(BENCH)

clean:
	rm -rf bin dist demo

-include .ci/dist.mk
