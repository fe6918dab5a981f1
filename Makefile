PREFIX  ?= /usr/local
IMAGE   ?= fwdsupervisor
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

.PHONY: build install test lint demo image bench

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o bin/fwdsupervisor ./cmd/fwdsupervisor

# Builds only if nothing is built yet, because sudo's PATH seldom has Go.
install:
	test -x bin/fwdsupervisor || $(MAKE) build
	install -D -m 755 bin/fwdsupervisor '$(DESTDIR)$(PREFIX)/bin/fwdsupervisor'

test:
	scripts/install-packages scripts/packages/test.txt
	scripts/run-tests -race -timeout 12m ./...

lint:
	scripts/lint

demo: build
	CGO_ENABLED=0 go run ./examples/demo bin/fwdsupervisor

image: build
	docker build -f docker/Dockerfile -t '$(IMAGE)' .

# BENCH is a regular expression that picks benchmarks by name.
bench: build
	scripts/install-packages scripts/packages/bench.txt
	go run -C bench . -binary ../bin/fwdsupervisor -run '$(BENCH)'
