# promtool test rules alerts_test.yml. Each rule is quiet at first, and then fires for the ill host alone.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: 'rdmarec_finding{kind="late-host",host="well"}'
        values: 1x10
      - series: 'rdmarec_finding{kind="hang",host="ill"}'
        values: _x4 1x6
      - series: 'rdmarec_finding{kind="hang"}'
        values: _x8 1x2
    alert_rule_test:
      - {eval_time: 3m, alertname: RDMAJobHung}
      - eval_time: 9m
        alertname: RDMAJobHung
        exp_alerts:
          - exp_labels: {kind: hang, host: ill, severity: critical}
            exp_annotations: {summary: "A job hangs, and waits for ill."}
          - exp_labels: {kind: hang, severity: critical}
            exp_annotations: {summary: "A job hangs."}

  - interval: 1m
    input_series:
      - series: 'rdmarec_last_sample_timestamp_seconds{host="well",device="mlx5_0/1"}'
        values: 0+60x10
      - series: 'rdmarec_last_sample_timestamp_seconds{host="ill",device="mlx5_0/1"}'
        values: 0 60 120+0x8
    alert_rule_test:
      - {eval_time: 4m, alertname: RDMAPortNotSampled}
      - eval_time: 7m
        alertname: RDMAPortNotSampled
        exp_alerts:
          - exp_labels: {host: ill, device: mlx5_0/1, severity: warning}
            exp_annotations: {summary: "ill mlx5_0/1 has had no sample for 5m 0s."}

  - interval: 1m
    input_series:
      - series: 'rdmarec_events_total{host="well",device="mlx5_0/1",group="error",counter="symbol_error"}'
        values: 0 0 0 0 0 3+0x15
      - series: 'rdmarec_events_total{host="ill",device="mlx5_0/1",group="error",counter="symbol_error"}'
        values: 0+2x20
      - series: 'rdmarec_events_total{host="well",device="mlx5_0/1",group="correction",counter="eth.rx_corrected_bits_phy"}'
        values: 0+9000x20
    alert_rule_test:
      - {eval_time: 9m, alertname: RDMAErrors}
      - eval_time: 12m
        alertname: RDMAErrors
        exp_alerts:
          - exp_labels: {host: ill, device: mlx5_0/1, severity: warning, group: error, counter: symbol_error}
            exp_annotations: {summary: "symbol_error keeps rising on ill mlx5_0/1."}

  - interval: 1m
    input_series:
      - series: 'rdmarec_paused_seconds_total{host="well",device="mlx5_0/1",counter="tx_paused_ns"}'
        values: 0+1x20
      - series: 'rdmarec_paused_seconds_total{host="ill",device="mlx5_0/1",counter="tx_paused_ns"}'
        values: 0+12x20
    alert_rule_test:
      - {eval_time: 4m, alertname: RDMAPortPaused}
      - eval_time: 15m
        alertname: RDMAPortPaused
        exp_alerts:
          - exp_labels: {host: ill, device: mlx5_0/1, severity: warning, counter: tx_paused_ns}
            exp_annotations: {summary: "ill mlx5_0/1 is paused 20% of the time, by tx_paused_ns."}

  - interval: 1m
    input_series:
      - series: 'rdmarec_busy_seconds_total{host="well",device="mlx5_0/1",above="0.9",direction="tx"}'
        values: 0+15x30
      - series: 'rdmarec_busy_seconds_total{host="ill",device="mlx5_0/1",above="0.9",direction="tx"}'
        values: 0+45x30
    alert_rule_test:
      - {eval_time: 10m, alertname: RDMALinkSaturated}
      - eval_time: 25m
        alertname: RDMALinkSaturated
        exp_alerts:
          - exp_labels: {host: ill, device: mlx5_0/1, severity: info, above: "0.9", direction: tx}
            exp_annotations: {summary: "tx of ill mlx5_0/1 is above 90% of the link 75% of the time."}

  - interval: 1m
    input_series:
      - series: 'rdmarec_link_bytes_per_second{host="well",device="mlx5_0/1"}'
        values: 25e9 25e9 50e9+0x10
      - series: 'rdmarec_link_bytes_per_second{host="ill",device="mlx5_0/1"}'
        values: 50e9 50e9 25e9+0x10
    alert_rule_test:
      - {eval_time: 5m, alertname: RDMALinkSlowed}
      - eval_time: 10m
        alertname: RDMALinkSlowed
        exp_alerts:
          - exp_labels: {host: ill, device: mlx5_0/1, severity: warning}
            exp_annotations: {summary: "The link of ill mlx5_0/1 is slower than it was in the last day."}
