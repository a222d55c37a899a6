groups:
  - name: hone
    rules:
      - alert: HoneDown
        expr: up{job="hone"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: honed does not answer. Clients get no choices.

      - alert: HoneDeviceSetAside
        expr: hone_device_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The device keeps failing, and its jobs wait. `hone devices` says why.

      - alert: HoneStoreUnwritable
        expr: hone_store_writable == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The database's disk is full or read-only, so nothing is tuned.

      - alert: HoneStoreFull
        expr: hone_store_bytes > hone_store_limit_bytes
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Choices alone fill the store, so nothing is tuned. Raise --max-store-mib.

      - alert: HoneJobsFailing
        expr: increase(hone_jobs_total{state="failed"}[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: Jobs are failing. `hone jobs` has the reasons.

      - alert: HoneWrongKernel
        # Not increase(), which misses a counter's first event.
        expr: |
          sum without (outcome) (
            hone_trials_total{outcome="wrong", family!="cublaslt"}
            unless hone_trials_total offset 1h == hone_trials_total)
        labels: {severity: warning}
        annotations:
          summary: One of hone's kernels gave a wrong answer, and was rejected. Suspect the GPU, or report a bug.

      - alert: HoneWorkersRestarting
        expr: increase(hone_worker_restarts_total[15m]) > 10
        labels: {severity: warning}
        annotations:
          summary: Workers crash, hang or are killed. See the log.

      - alert: HoneGpuThrottled
        expr: hone_gpu_throttled{reason!="power"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Heat or hardware held the clock down in the latest race, so timings are provisional.

      - alert: HoneReloadFailed
        expr: hone_credentials_loaded == 0
        labels: {severity: warning}
        annotations:
          summary: The new tokens or certificates were refused, and the old ones still hold. See the log.

      - alert: HoneCertificateExpiring
        expr: hone_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: The TLS certificate expires within two weeks.

      - alert: HoneFleetAway
        expr: hone_fleet_connected == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The node cannot reach its broker, and so tunes alone. See the log.

      - alert: HoneFleetUnsent
        expr: min_over_time(hone_fleet_unsent_records[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The node's choices, pins or revocations do not reach the others. See the log.

      - alert: HoneFleetConfigRejected
        expr: increase(hone_fleet_records_total{event=~"rejected|unreadable"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: The node cannot read or verify another's choice. Its version may differ. See the log.

      - alert: HoneFleetJobAbandoned
        expr: increase(hone_fleet_tickets_total{event="abandoned"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: Several nodes died or fell silent while they had one job. See their logs.
