# promtool test rules rules_test.yml. Each alert is silent at first, and fires after the change.
rule_files: [../../deploy/prometheus/rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="hone"}', values: 1x9 0x20}
    alert_rule_test:
      - {alertname: HoneDown, eval_time: 9m}
      - alertname: HoneDown
        eval_time: 29m
        exp_alerts:
          - exp_labels: {job: hone, severity: critical}
            exp_annotations:
              summary: honed does not answer. Clients get no choices.

  - interval: 1m
    input_series:
      - {series: 'hone_device_up{device="0"}', values: 1x9 0x20}
    alert_rule_test:
      - {alertname: HoneDeviceSetAside, eval_time: 9m}
      - alertname: HoneDeviceSetAside
        eval_time: 29m
        exp_alerts:
          - exp_labels: {device: "0", severity: critical}
            exp_annotations:
              summary: The device keeps failing, and its jobs wait. `hone devices` says why.

  - interval: 1m
    input_series:
      - {series: 'hone_store_writable', values: 1x9 0x20}
    alert_rule_test:
      - {alertname: HoneStoreUnwritable, eval_time: 9m}
      - alertname: HoneStoreUnwritable
        eval_time: 29m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The database's disk is full or read-only, so nothing is tuned.

  - interval: 1m
    input_series:
      - {series: 'hone_store_bytes', values: 99x9 101x20}
      - {series: 'hone_store_limit_bytes', values: 100x30}
    alert_rule_test:
      - {alertname: HoneStoreFull, eval_time: 9m}
      - alertname: HoneStoreFull
        eval_time: 29m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Choices alone fill the store, so nothing is tuned. Raise --max-store-mib.

  - interval: 1m
    input_series:
      - {series: 'hone_jobs_total{device="0",state="failed"}', values: 0x9 1+1x20}
    alert_rule_test:
      - {alertname: HoneJobsFailing, eval_time: 9m}
      - alertname: HoneJobsFailing
        eval_time: 29m
        exp_alerts:
          - exp_labels: {device: "0", state: failed, severity: warning}
            exp_annotations:
              summary: Jobs are failing. `hone jobs` has the reasons.

  - interval: 1m
    input_series:
      - {series: 'hone_trials_total{device="0",family="sm90",outcome="wrong"}', values: _x10 1x20}
      - {series: 'hone_trials_total{device="0",family="cublaslt",outcome="wrong"}', values: 1+1x30}
    alert_rule_test:
      - {alertname: HoneWrongKernel, eval_time: 9m}
      - alertname: HoneWrongKernel
        eval_time: 29m
        exp_alerts:
          - exp_labels: {device: "0", family: sm90, severity: warning}
            exp_annotations:
              summary: One of hone's kernels gave a wrong answer, and was rejected. Suspect the GPU, or report a bug.

  - interval: 1m
    input_series:
      - {series: 'hone_worker_restarts_total{role="measure"}', values: 0x9 2+2x20}
    alert_rule_test:
      - {alertname: HoneWorkersRestarting, eval_time: 9m}
      - alertname: HoneWorkersRestarting
        eval_time: 29m
        exp_alerts:
          - exp_labels: {role: measure, severity: warning}
            exp_annotations:
              summary: Workers crash, hang or are killed. See the log.

  - interval: 1m
    input_series:
      - {series: 'hone_gpu_throttled{device="0",reason="thermal"}', values: 0x9 1x20}
      - {series: 'hone_gpu_throttled{device="0",reason="power"}', values: 1x30}
    alert_rule_test:
      - {alertname: HoneGpuThrottled, eval_time: 9m}
      - alertname: HoneGpuThrottled
        eval_time: 29m
        exp_alerts:
          - exp_labels: {device: "0", reason: thermal, severity: warning}
            exp_annotations:
              summary: Heat or hardware held the clock down in the latest race, so timings are provisional.

  - interval: 1m
    input_series:
      - {series: 'hone_credentials_loaded', values: 1x9 0x20}
    alert_rule_test:
      - {alertname: HoneReloadFailed, eval_time: 9m}
      - alertname: HoneReloadFailed
        eval_time: 29m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The new tokens or certificates were refused, and the old ones still hold. See the log.

  - interval: 1m
    input_series:
      - {series: 'hone_certificate_expiry_timestamp_seconds', values: 1210500x30}
    alert_rule_test:
      - {alertname: HoneCertificateExpiring, eval_time: 9m}
      - alertname: HoneCertificateExpiring
        eval_time: 29m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The TLS certificate expires within two weeks.

  - interval: 1m
    input_series:
      - {series: 'hone_fleet_connected', values: 1x9 0x20}
    alert_rule_test:
      - {alertname: HoneFleetAway, eval_time: 9m}
      - alertname: HoneFleetAway
        eval_time: 29m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The node cannot reach its broker, and so tunes alone. See the log.

  - interval: 1m
    input_series:
      - {series: 'hone_fleet_unsent_records', values: 0x9 3x20}
    alert_rule_test:
      - {alertname: HoneFleetUnsent, eval_time: 9m}
      - alertname: HoneFleetUnsent
        eval_time: 29m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The node's choices, pins or revocations do not reach the others. See the log.

  - interval: 1m
    input_series:
      - {series: 'hone_fleet_records_total{event="rejected"}', values: 0x9 1x20}
    alert_rule_test:
      - {alertname: HoneFleetConfigRejected, eval_time: 9m}
      - alertname: HoneFleetConfigRejected
        eval_time: 29m
        exp_alerts:
          - exp_labels: {event: rejected, severity: warning}
            exp_annotations:
              summary: The node cannot read or verify another's choice. Its version may differ. See the log.

  - interval: 1m
    input_series:
      - {series: 'hone_fleet_tickets_total{event="abandoned"}', values: 0x9 1x20}
    alert_rule_test:
      - {alertname: HoneFleetJobAbandoned, eval_time: 9m}
      - alertname: HoneFleetJobAbandoned
        eval_time: 29m
        exp_alerts:
          - exp_labels: {event: abandoned, severity: warning}
            exp_annotations:
              summary: Several nodes died or fell silent while they had one job. See their logs.
