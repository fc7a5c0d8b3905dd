# promtool test rules sxmctl-alerts.test.yml
rule_files: [sxmctl-alerts.yml]
evaluation_interval: 30s

tests:
  - name: no job is named for sxmctl
    interval: 1m
    input_series:
      - {series: 'up{job="node", instance="a"}', values: 0x10}
      - {series: 'up{job="sxmctl-remote", instance="a"}', values: _x7 1x3}
    alert_rule_test:
      - {alertname: SxmctlNotScraped, eval_time: 4m}
      - alertname: SxmctlNotScraped
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: No job whose name starts with sxmctl has a target}
      - {alertname: SxmctlNotScraped, eval_time: 8m}
      - {alertname: SxmctlDaemonDown, eval_time: 8m}

  - name: a daemon restarts, and later stays down
    interval: 30s
    input_series:
      - {series: 'up{job="sxmctl", instance="a"}', values: 1 0 1 0x10}
    alert_rule_test:
      - {alertname: SxmctlDaemonDown, eval_time: 30s}
      - alertname: SxmctlDaemonDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: sxmctl, instance: a}
            exp_annotations: {summary: "a cannot be scraped; see Prometheus's Targets page"}
      - {alertname: SxmctlNoBoard, eval_time: 5m}

  - name: one of two daemons finds its board late
    interval: 1m
    input_series:
      - {series: 'up{job="sxmctl", instance="a"}', values: 1x5}
      - {series: 'up{job="sxmctl", instance="b"}', values: 1x5}
      - {series: 'sxmctl_up{job="sxmctl", instance="a", board="rig"}', values: 1x5}
      - {series: 'sxmctl_up{job="sxmctl", instance="b", board="late"}', values: _x4 1 1}
    alert_rule_test:
      - {alertname: SxmctlNoBoard, eval_time: 1m}
      - alertname: SxmctlNoBoard
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: sxmctl, instance: b}
            exp_annotations: {summary: "b has found no board; `sxmctl status` says why"}
      - {alertname: SxmctlNoBoard, eval_time: 5m}

  - name: a board resets, is unplugged, and is forgotten
    interval: 30s
    input_series:
      - {series: 'up{job="sxmctl", instance="a"}', values: 1x20}
      - {series: 'sxmctl_up{job="sxmctl", instance="a", board="rig"}', values: 1 0 1 0x7 stale}
    alert_rule_test:
      - {alertname: SxmctlBoardLost, eval_time: 30s}
      - alertname: SxmctlBoardLost
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: sxmctl, instance: a, board: rig}
            exp_annotations: {summary: "rig does not answer; check its USB cable"}
      - {alertname: SxmctlBoardLost, eval_time: 6m}

  - name: a critical fault fires at once, and a warning once it has lasted
    interval: 1m
    input_series:
      - {series: 'sxmctl_fault{board="rig", part="gpu2", kind="fuse-blown", severity="critical"}', values: _ 1x3 stale}
      - {series: 'sxmctl_fault{board="rig", part="inlet", kind="sensor-lost", severity="warning"}', values: 1x5}
    alert_rule_test:
      - alertname: SxmctlCriticalFault
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, board: rig, part: gpu2, kind: fuse-blown}
            exp_annotations: {summary: "rig has fuse-blown on gpu2; run `sxmctl explain`"}
      - {alertname: SxmctlCriticalFault, eval_time: 5m}
      - {alertname: SxmctlWarning, eval_time: 1m}
      - alertname: SxmctlWarning
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, board: rig, part: inlet, kind: sensor-lost}
            exp_annotations: {summary: "rig has sensor-lost on inlet; run `sxmctl status`"}

  - name: a fan at full speed, with and without a fault
    interval: 1m
    input_series:
      - {series: 'sxmctl_fan_duty_ratio{board="rig", part="fan0"}', values: 1x40}
      - {series: 'sxmctl_fan_duty_ratio{board="rig", part="fan1"}', values: 0.95x40}
      - {series: 'sxmctl_fan_duty_ratio{board="ill", part="fan0"}', values: 1x40}
      - {series: 'sxmctl_fault{board="ill", part="gpu0", kind="feed-lost", severity="warning"}', values: 1x40}
    alert_rule_test:
      - {alertname: SxmctlFanAtLimit, eval_time: 29m}
      - alertname: SxmctlFanAtLimit
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, board: rig, part: fan0}
            exp_annotations: {summary: fan0 of rig has no speed left to give}
