global:
  scrape_interval: 2s
  evaluation_interval: 2s
rule_files:
  - {rules}
scrape_configs:
  - job_name: gpuwhy
    static_configs:
      - targets: ["node2:9464"]
