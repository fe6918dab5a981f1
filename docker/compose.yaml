# Two locators, three Tomcats, Redis and haproxy: `make cluster-up`, then http://127.0.0.1:8080.

x-locator: &locator
  image: ${IMAGE:-fwdsupervisor}
  command: [locator, --config, /etc/fwdsupervisor/member.yaml, --bind, ":10334"]
  restart: unless-stopped
  stop_grace_period: 60s # as in member.yaml
  depends_on:
    setup: {condition: service_completed_successfully}

# Compose stops a service before those that it depends on: haproxy first, the locators last.
x-server: &server
  image: ${APP_IMAGE:-fwdsupervisor-tomcat}
  environment: &server-environment
    FWDSUPERVISOR_CONFIG: /etc/fwdsupervisor/member.yaml
  restart: unless-stopped # A fenced member exits, and must be started again.
  stop_grace_period: 60s
  depends_on: [locator1, locator2, redis]

x-mounts:
  - &settings ./cluster/member.yaml:/etc/fwdsupervisor/member.yaml:ro
  - &secret secret:/secret:ro
  - &app ./cluster/ROOT:/usr/local/tomcat/webapps/ROOT:ro

services:
  # Makes the secret and the first directory, unless they are there.
  setup:
    image: ${APP_IMAGE:-fwdsupervisor-tomcat}
    entrypoint: [sh, -ec]
    command:
      - |
        test -e /secret/key || fwdsupervisor keygen /secret/key
        test -e /server1/directory.xml || cp /directory.xml /server1/
    healthcheck: {disable: true}
    network_mode: none
    volumes: ["secret:/secret", "server1:/server1", "./cluster/directory.xml:/directory.xml:ro"]

  # A member is named after its host, and must keep both its name and its volume.
  locator1:
    <<: *locator
    hostname: locator1
    volumes: [*settings, *secret, "locator1:/var/lib/fwdsupervisor"]
  locator2:
    <<: *locator
    hostname: locator2
    volumes: [*settings, *secret, "locator2:/var/lib/fwdsupervisor"]

  server1:
    <<: *server
    hostname: server1
    environment:
      <<: *server-environment
      FWDSUPERVISOR_FORCE_LOAD: "true" # This one seeds Redis.
    volumes: [*settings, *secret, *app, "server1:/var/lib/fwdsupervisor"]
  server2:
    <<: *server
    hostname: server2
    volumes: [*settings, *secret, *app, "server2:/var/lib/fwdsupervisor"]
  server3:
    <<: *server
    hostname: server3
    volumes: [*settings, *secret, *app, "server3:/var/lib/fwdsupervisor"]

  redis:
    image: ${REDIS_IMAGE:-redis:7}
    command: [redis-server, --dir, /data, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction, --protected-mode, "no"]
    restart: unless-stopped
    stop_grace_period: 30s
    volumes: ["redis:/data"]

  haproxy:
    image: ${HAPROXY_IMAGE:-haproxy:2.8}
    command: [haproxy, -db, -f, /usr/local/etc/haproxy/haproxy.cfg]
    restart: unless-stopped
    stop_signal: SIGUSR1 # Finishes the requests under way.
    stop_grace_period: 60s
    ports: ["${LISTEN:-127.0.0.1:8080}:8080"]
    volumes: ["./cluster/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    depends_on:
      server1: {condition: service_healthy}
      server2: {condition: service_healthy}
      server3: {condition: service_healthy}

volumes:
  secret:
  locator1:
  locator2:
  server1:
  server2:
  server3:
  redis:
