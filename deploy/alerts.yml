# Alert rules for rdmarec metrics. The thresholds are a start: set them by what your fabric does when it is well.
groups:
  - name: rdmarec
    rules:
      # The finding has already waited for --hang-after. It needs rdmarec metrics to follow a capture of all the job's hosts.
      - alert: RDMAJobHung
        expr: rdmarec_finding{kind="hang"} == 1
        labels: {severity: critical}
        annotations:
          summary: "A job hangs{{ with $labels.host }}, and waits for {{ . }}{{ end }}."

      - alert: RDMAPortNotSampled
        expr: time() - rdmarec_last_sample_timestamp_seconds > 120
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} {{ $labels.device }} has had no sample for {{ $value | humanizeDuration }}."

      - alert: RDMAErrors
        expr: increase(rdmarec_events_total{group="error"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.counter }} keeps rising on {{ $labels.host }} {{ $labels.device }}."

      - alert: RDMAPortPaused
        expr: rate(rdmarec_paused_seconds_total[5m]) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} {{ $labels.device }} is paused {{ $value | humanizePercentage }} of the time, by {{ $labels.counter }}."

      - alert: RDMALinkSaturated
        expr: rate(rdmarec_busy_seconds_total{above="0.9"}[5m]) > 0.5
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.direction }} of {{ $labels.host }} {{ $labels.device }} is above 90% of the link {{ $value | humanizePercentage }} of the time."

      - alert: RDMALinkSlowed
        expr: rdmarec_link_bytes_per_second < max_over_time(rdmarec_link_bytes_per_second[1d])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The link of {{ $labels.host }} {{ $labels.device }} is slower than it was in the last day."
