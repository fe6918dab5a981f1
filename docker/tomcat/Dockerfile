# An unmodified Tomcat that finishes its requests when the container is stopped.
#
#   make image
#   docker build -t shop docker/tomcat
#   docker run --stop-timeout 60 -p 8080:8000 shop
ARG SUPERVISOR_IMAGE=fwdsupervisor
ARG BASE_IMAGE=tomcat:10.1

FROM ${SUPERVISOR_IMAGE} AS supervisor

FROM ${BASE_IMAGE}
COPY --from=supervisor /fwdsupervisor /usr/local/bin/
# Without this, a rule that admits only localhost would admit all who come through the gate.
COPY context.xml.default conf/Catalina/localhost/
# Add your application here: COPY shop.war webapps/ROOT.war
# and name a page that it must answer: ENV FWDSUPERVISOR_READY_URL=http://127.0.0.1:8080/

# Publish the gate's port, not Tomcat's 8080: a request that bypasses the gate
# is not waited for. Keep the grace period equal to --stop-timeout.
ENV FWDSUPERVISOR_GATE=:8000=127.0.0.1:8080 \
    FWDSUPERVISOR_GRACE_PERIOD=60s
EXPOSE 8000

# The JSON form matters: the shell form would put sh, which forwards no signals, at PID 1.
HEALTHCHECK --interval=5s --start-period=2m CMD ["fwdsupervisor", "health"]
ENTRYPOINT ["fwdsupervisor", "run", "--"]
CMD ["catalina.sh", "run"]
