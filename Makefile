PREFIX    ?= /usr/local
ARCHES    ?= amd64 arm64
IMAGE     ?= fwdsupervisor
APP_IMAGE ?= fwdsupervisor-tomcat
COMPOSE   ?= $(shell docker compose version >/dev/null 2>&1 && echo docker compose || echo docker-compose)
STOPS     ?= 100
VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null)

# The tag leaves out a Markdown library that would slow every start.
GO_BUILD = CGO_ENABLED=0 go build -trimpath -tags urfave_cli_no_docs -ldflags '-s -w -X main.version=$(VERSION)'

# Maven runs for seconds, too short for its optimising compiler to pay.
MVN = MAVEN_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC $$MAVEN_OPTS" mvn -B -q

.PHONY: build java install dist test test-servers chaos soak lint demo image cluster-up cluster-down bench

build:
	$(GO_BUILD) -o bin/fwdsupervisor ./cmd/fwdsupervisor

java: bin/fwdsupervisor-agent.jar

# One run of Maven makes all the jars, and the agent's is copied last.
bin/fwdsupervisor-agent.jar: pom.xml $(shell find $(foreach module,agent client/java client/spring,$(module)/pom.xml $(module)/src) -name test -prune -o -print)
	$(MVN) package -Dmaven.test.skip
	install -D -m 644 -t bin client/java/target/fwdsupervisor-*.jar client/spring/target/fwdsupervisor-*.jar
	install -m 644 client/java/pom.xml bin/fwdsupervisor-client.pom
	install -m 644 client/spring/pom.xml bin/fwdsupervisor-spring-boot-starter.pom
	install -m 644 agent/target/fwdsupervisor-agent.jar $@

# sudo's PATH seldom has Go, so without it this takes what `make` has built.
install: $(if $(shell command -v go),build) $(if $(shell command -v mvn),java)
	@test -x bin/fwdsupervisor || { echo 'Go is not on the PATH: run make first, as a user who has it.' >&2; exit 1; }
	scripts/install-files bin/fwdsupervisor '$(DESTDIR)$(PREFIX)' '$(PREFIX)'

dist: build java $(ARCHES:%=build-linux-%)
	scripts/dist '$(VERSION)' $(ARCHES)

build-linux-%:
	GOOS=linux GOARCH=$* $(GO_BUILD) -o bin/linux-$*/fwdsupervisor ./cmd/fwdsupervisor

# These seeded searches do one thing at a time, and take eight times as long under the race detector.
SEQUENTIAL = ^Test(Properties|MembersJoinRenew|LimitsOfLocks|NoFlippedBitMakes|RandomEdits|StoredEntriesSurvive|DamageHides|DamageLoses|DamageToTheFirst|TheFolderShrinks)
# The other logs run these 1,000 rounds under the race detector.
UNRACED = $(SEQUENTIAL)|^TestConformance$$/leads$$/^cancelling

# TestJavaJUnit in e2e starts the servers that the JUnit tests need, and runs those.
# The slowest packages, those of locks, start first.
# e2e, chaos and the JVMs each fill the machine, and the first two have leases to keep: they run alone.
# JVMs compute where other tests wait. More of them at once only make each start take minutes.
test:
	scripts/install-packages scripts/packages/test.txt
	CGO_ENABLED=0 scripts/run-tests -trimpath -run '$(UNRACED)' ./directory/internal/tree $(addprefix ./locks/internal/,boltfile locallog machine raftlog)
	scripts/run-tests -race -timeout 20m -skip '$(UNRACED)' $$(go list ./locks/... ./... | grep -Ev '/(e2e|chaos)$$')
	scripts/run-tests -race -timeout 20m -skip '^TestAgent' ./e2e
	CGO_ENABLED=0 scripts/run-tests -trimpath -timeout 20m ./chaos
	scripts/run-tests -race -timeout 20m -parallel 4 -run '^TestAgent' ./e2e

# Every server and JDK, the long rounds of take-overs and deploys, and then STOPS stops of each at random moments: with the agent, without, and by its own means.
test-servers:
	scripts/install-packages scripts/packages/test.txt
	go test -v -timeout 0 ./e2e -parallel 4 -run 'TestAgent|TestJavaJUnit' -matrix
	go test -v -timeout 0 ./e2e -run 'NeverHasTwoApps|EveryStopAsLeft|Haproxy' -many
	go test -v -timeout 0 ./e2e -run TestMixedDeploys -deploys 200
	go test -v -timeout 0 ./e2e -run TestRandomStops -stops $(STOPS)

e2e/servers/target/built: bin/fwdsupervisor-agent.jar $(shell find e2e/servers -name target -prune -o -type f -print)
	$(MVN) -f e2e/servers package
	install -D /dev/null $@

bench/java/target/dependency: bench/java/pom.xml
	rm -rf $@
	$(MVN) -f bench/java

# Both need root. CHAOS takes flags, such as -seed 7 -faults 500.
chaos: build
	scripts/install-packages scripts/packages/test.txt
	CGO_ENABLED=0 go run ./chaos $(CHAOS)

soak: build
	scripts/install-packages scripts/packages/test.txt
	CGO_ENABLED=0 go run ./chaos -soak 15m -lease 10s $(CHAOS)

# Maven compiles with -Xlint, and japicmp reads the client's jar.
lint: java
	scripts/lint

demo: build
	CGO_ENABLED=0 go run ./examples/demo bin/fwdsupervisor

image: build java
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
