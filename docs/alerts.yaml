# Prometheus alert rules. The runbook has a section for most of them.
groups:
  - name: fwdsupervisor
    rules:
      - alert: DrainIsStuck
        expr: sum without (state) (fwdsupervisor_state{state=~"pre-suspend|suspending|stopping"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has been draining for 10 minutes"}
      - alert: WorkWasAbandoned
        expr: increase(fwdsupervisor_abandoned_work_total[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} gave up on work of kind {{ $labels.kind }}"}
      - alert: HeuristicTransaction
        expr: fwdsupervisor_transactions{state="heuristic"} > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} knows of a transaction that only a person can settle"}
      - alert: TransactionStaysInDoubt
        expr: min_over_time(fwdsupervisor_transactions{state="in-doubt"}[10m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has had in-doubt transactions for 15 minutes"}
      - alert: OneLossStopsTheCluster
        expr: fwdsupervisor_critical_members > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "the cluster of {{ $labels.instance }} has no voter to spare"}
      - alert: DiskIsInTrouble
        expr: fwdsupervisor_disk_trouble > 0
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "the disk under the --data-dir of {{ $labels.instance }} is {{ $labels.kind }}"}
      - alert: MemberHasNoLease
        expr: fwdsupervisor_lease_left_seconds == 0 and ignoring (state) fwdsupervisor_state{state="standby"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot join its cluster, or has lost the quorum"}
      - alert: AppKeepsRestarting
        expr: increase(fwdsupervisor_app_restarts_total[15m]) > 3
        labels: {severity: warning}
        annotations: {summary: "the app of {{ $labels.instance }} has restarted over 3 times in 15 minutes"}
      - alert: RequestsFail
        expr: >-
          sum without (class) (rate(fwdsupervisor_requests_total{class="5xx"}[5m]))
          / sum without (class) (rate(fwdsupervisor_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "over 5% of the requests at gate {{ $labels.gate }} of {{ $labels.instance }} get a 5xx"}
      - alert: RequestsAreSlow
        expr: histogram_quantile(0.95, rate(fwdsupervisor_request_duration_seconds_bucket[5m])) > 5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "over 5% of the requests at gate {{ $labels.gate }} of {{ $labels.instance }} take over 5 s"}
      - alert: HoldsExpired
        expr: increase(fwdsupervisor_holds_expired_total[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "a restart of {{ $labels.instance }} outlasted --hold-timeout, and clients were turned away"}
      - alert: LogLinesWereDropped
        expr: increase(fwdsupervisor_dropped_log_lines_total[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "the {{ $labels.log }} log of {{ $labels.instance }} has a slow reader or a full disk"}
