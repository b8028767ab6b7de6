# Prometheus on hilum's own machine. See docs/monitoring.md.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The console, which speaks for the whole site. List only one.
  - job_name: hilum
    static_configs:
      - targets: ["127.0.0.1:8411"]

  # The `--health` address of each `hilum serve`.
  - job_name: hilum-processes
    static_configs:
      - targets: ["127.0.0.1:8412"]
