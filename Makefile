PREFIX    ?= /usr/local
ARCHES    ?= amd64 arm64
IMAGE     ?= fwdsupervisor
APP_IMAGE ?= fwdsupervisor-tomcat
COMPOSE   ?= $(shell docker compose version >/dev/null 2>&1 && echo docker compose || echo docker-compose)
VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null)

# The tag leaves out a Markdown library that would slow every start.
GO_BUILD = CGO_ENABLED=0 go build -trimpath -tags urfave_cli_no_docs -ldflags '-s -w -X main.version=$(VERSION)'

.PHONY: build install dist test chaos soak lint demo image cluster-up cluster-down bench

build:
	$(GO_BUILD) -o bin/fwdsupervisor ./cmd/fwdsupervisor

# sudo's PATH seldom has Go, so without it this takes what `make` has built.
install: $(if $(shell command -v go),build)
	@test -x bin/fwdsupervisor || { echo 'Go is not on the PATH: run make first, as a user who has it.' >&2; exit 1; }
	scripts/install-files bin/fwdsupervisor '$(DESTDIR)$(PREFIX)' '$(PREFIX)'

dist: build $(ARCHES:%=build-linux-%)
	scripts/dist '$(VERSION)' $(ARCHES)

build-linux-%:
	GOOS=linux GOARCH=$* $(GO_BUILD) -o bin/linux-$*/fwdsupervisor ./cmd/fwdsupervisor

# e2e and chaos each fill the machine, and have leases to keep: they run alone.
test:
	scripts/install-packages scripts/packages/test.txt
	scripts/run-tests -race -timeout 20m $$(go list ./... | grep -Ev '/(e2e|chaos)$$')
	scripts/run-tests -race -timeout 20m ./e2e
	scripts/run-tests -race -timeout 20m ./chaos

# Both need root. CHAOS takes flags, such as -seed 7 -faults 500.
chaos: build
	scripts/install-packages scripts/packages/test.txt
	CGO_ENABLED=0 go run ./chaos $(CHAOS)

soak: build
	scripts/install-packages scripts/packages/test.txt
	CGO_ENABLED=0 go run ./chaos -soak 15m -lease 10s $(CHAOS)

lint:
	scripts/lint

demo: build
	CGO_ENABLED=0 go run ./examples/demo bin/fwdsupervisor

image: build
	docker build -f docker/Dockerfile -t '$(IMAGE)' .

cluster-up: image
	docker build --build-arg 'SUPERVISOR_IMAGE=$(IMAGE)' $(BASE_IMAGE:%=--build-arg 'BASE_IMAGE=%') -t '$(APP_IMAGE)' docker/tomcat
	cd docker && IMAGE='$(IMAGE)' APP_IMAGE='$(APP_IMAGE)' $(COMPOSE) up -d

# The volumes stay, so that cluster-up brings the same cluster back.
cluster-down:
	cd docker && $(COMPOSE) down

# BENCH is a regular expression that picks benchmarks by name.
bench: build
	scripts/install-packages scripts/packages/bench.txt
	go run -C bench . -binary ../bin/fwdsupervisor -run '$(BENCH)'
