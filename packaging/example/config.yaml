# The keys are the flags of `fwdsupervisor run`. Try them with `fwdsupervisor check --config FILE`.
service: shop # Name your app: in a cluster, servers with the same name answer for each other.
user: shop
gate: [":8080=127.0.0.1:8081"]
ready-url: http://127.0.0.1:8081/health # A page that only your working app answers.
timeout: 2m
