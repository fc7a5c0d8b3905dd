# The board judges its readings by the limits in its board file, so no limit is repeated here.
groups:
  - name: sxmctl
    rules:
      - alert: SxmctlNotScraped
        expr: absent(up{job=~"sxmctl.*"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No job whose name starts with sxmctl has a target

      - alert: SxmctlDaemonDown
        expr: up{job=~"sxmctl.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped; see Prometheus's Targets page"

      - alert: SxmctlNoBoard
        expr: up{job=~"sxmctl.*"} == 1 unless on (job, instance) sxmctl_up
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has found no board; `sxmctl status` says why"

      - alert: SxmctlBoardLost
        expr: sxmctl_up == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.board }} does not answer; check its USB cable"

      - alert: SxmctlCriticalFault
        expr: sxmctl_fault{severity="critical"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.board }} has {{ $labels.kind }} on {{ $labels.part }}; run `sxmctl explain`"

      - alert: SxmctlWarning
        expr: sxmctl_fault{severity="warning"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.board }} has {{ $labels.kind }} on {{ $labels.part }}; run `sxmctl status`"

      # A fault gives full speed too, and has its own alert.
      - alert: SxmctlFanAtLimit
        expr: sxmctl_fan_duty_ratio == 1 unless on (job, instance, board) sxmctl_fault
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.part }} of {{ $labels.board }} has no speed left to give"
