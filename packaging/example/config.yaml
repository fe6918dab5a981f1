# The keys are the flags of `fwdsupervisor run`. Try them with `fwdsupervisor check --config FILE`.
service: shop # Name your app: in a cluster, servers with the same name answer for each other.
user: tomcat
gate: [":8000=127.0.0.1:8080"] # Install context.xml.default too, or Tomcat takes every client for localhost.
ready-url: http://127.0.0.1:8080/ # A page that only your working app answers.
timeout: 2m
