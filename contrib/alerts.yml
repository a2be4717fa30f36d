# Example alerts for `gpuwhy run --metrics`. Name this file under rule_files in prometheus.yml.
groups:
  - name: gpuwhy
    rules:
      - alert: GpuwhyMemoryRunsOut
        expr: gpuwhy_finding_time_to_full_seconds{severity!="note"} < 3600
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.id }} at {{ $labels.file }}:{{ $labels.line }} fills memory in {{ $value | humanizeDuration }}"

      - alert: GpuwhyLeak
        expr: gpuwhy_finding_growth_bytes_per_second{severity!="note"} > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.id }} at {{ $labels.file }}:{{ $labels.line }} grows by {{ $value | humanize1024 }}B/s"

      - alert: GpuwhyStalled
        expr: gpuwhy_finding_active{id="stalled", severity!="note"} == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "the job is stalled ({{ $labels.cause }}) at {{ $labels.file }}:{{ $labels.line }}"

      - alert: GpuwhyGpuWasted
        expr: gpuwhy_finding_active{id=~"gpu-unused|gpu-starved", severity!="note"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.id }} ({{ $labels.cause }}): see `gpuwhy explain {{ $labels.id }}`"
