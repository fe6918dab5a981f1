# The static binary and nothing else, to run or to COPY --from.
# Build with `make image`, which compiles bin/fwdsupervisor first.
FROM scratch
LABEL org.opencontainers.image.title="fwdsupervisor" \
      org.opencontainers.image.description="Stops an app server without losing its work" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY LICENSE bin/fwdsupervisor /
HEALTHCHECK --interval=5s --start-period=1m CMD ["/fwdsupervisor", "health"]
ENTRYPOINT ["/fwdsupervisor"]
CMD ["--help"]
