# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
tests:
  - name: a working day with passing faults raises nothing
    interval: 1m
    input_series:
      - { series: 'hilum_queue_wait_seconds{pipeline="ctpa"}', values: 0 60 120 180 240 0+0x60 }
      - { series: hilum_images_unfiled, values: 0 9 9 0+0x60 }
      - { series: 'hilum_destination_failing{destination="pacs"}', values: 0 1 1 1 1 0+0x60 }
      - { series: 'hilum_deliveries{destination="pacs",state="refused"}', values: 3x60 }
      - { series: 'hilum_deliveries{destination="pacs",state="owed"}', values: 0+1x60 }
      - { series: hilum_disk_spare_bytes, values: 100e9-25e6x60 }
      - { series: hilum_broker_up, values: 1 0 0 1x60 }
      - { series: 'hilum_ready{instance="worker"}', values: 1 0 0 1x60 }
      - { series: 'up{job="other"}', values: 0+0x60 }
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 59m, exp_samples: [] }

  - name: lasting faults each raise their alert
    interval: 1m
    input_series:
      - { series: 'hilum_queue_wait_seconds{pipeline="ctpa"}', values: 0+60x60 }
      - { series: hilum_images_unfiled, values: 9x60 }
      - { series: 'hilum_destination_failing{destination="pacs"}', values: 1x60 }
      - { series: 'hilum_deliveries{destination="pacs",state="refused"}', values: 0 4x60 }
      - { series: hilum_disk_spare_bytes, values: 10e9-200e6x60 }
      - { series: hilum_broker_up, values: 0+0x60 }
      - { series: 'hilum_ready{instance="worker"}', values: 0+0x60 }
      - { series: 'up{job="hilum",instance="console"}', values: 0+0x60 }
    alert_rule_test:
      - alertname: HilumQueueStalled
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: ctpa }
            exp_annotations: { summary: A ctpa study has waited over five minutes for its result. }
      - alertname: HilumDestinationDead
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, destination: pacs }
            exp_annotations: { summary: pacs is not taking its results. }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - { labels: '{alertname="HilumQueueStalled"}', value: 1 }
          - { labels: '{alertname="HilumIntakeStalled"}', value: 1 }
          - { labels: '{alertname="HilumDestinationDead"}', value: 1 }
          - { labels: '{alertname="HilumResultsRefused"}', value: 1 }
          - { labels: '{alertname="HilumDiskFilling"}', value: 1 }
          - { labels: '{alertname="HilumBrokerDown"}', value: 1 }
          - { labels: '{alertname="HilumDown"}', value: 2 }
      - expr: count(ALERTS{alertname="HilumDiskFull",alertstate="firing"})
        eval_time: 50m
        exp_samples: [{ labels: "{}", value: 1 }]
