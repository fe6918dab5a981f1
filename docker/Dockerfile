# The static binary and its jars, to run or to COPY --from.
# Build with `make image`, which compiles them first.
FROM scratch
LABEL org.opencontainers.image.title="fwdsupervisor" \
      org.opencontainers.image.description="Stops an app server without losing its work" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY LICENSE bin/fwdsupervisor bin/fwdsupervisor-agent.jar bin/fwdsupervisor-client.jar /
HEALTHCHECK --interval=5s --start-period=1m CMD ["/fwdsupervisor", "health"]
ENTRYPOINT ["/fwdsupervisor"]
CMD ["--help"]
