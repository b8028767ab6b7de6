# docs/monitoring.md says what to do about each. alerts.test.yml holds their tests.
groups:
  - name: hilum
    rules:
      - alert: HilumQueueStalled
        expr: hilum_queue_wait_seconds > 300
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "A {{ $labels.pipeline }} study has waited over five minutes for its result."

      - alert: HilumIntakeStalled
        expr: hilum_images_unfiled > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Acknowledged images are not reaching the ledger.

      - alert: HilumDestinationDead
        expr: hilum_destination_failing == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.destination }} is not taking its results."

      - alert: HilumResultsRefused
        expr: delta(hilum_deliveries{state="refused"}[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: "hilum has given up on results for {{ $labels.destination }}."

      - alert: HilumDiskFilling
        expr: predict_linear(hilum_disk_spare_bytes[6h], 86400) < 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: At the rate of the last six hours, the spool will be full within a day.

      - alert: HilumDiskFull
        expr: hilum_disk_spare_bytes < 100e6
        labels: { severity: critical }
        annotations:
          summary: The spool has no room for another study.

      - alert: HilumBrokerDown
        expr: hilum_broker_up == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Redis does not answer, so work is slower to start.

      # The console's metrics fail with the ledger, and every rule above is then blind.
      - alert: HilumDown
        expr: up{job=~"hilum.*"} == 0 or hilum_ready == 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is down, or cannot do its job."
