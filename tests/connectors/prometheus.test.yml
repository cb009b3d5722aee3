# For `promtool test rules`. A sample a minute.
rule_files:
  - ../../connectors/callproof_connectors/prometheus/callproof.rules.yml
evaluation_interval: 1m

tests:
  - name: a healthy pipeline with a restart, a rebalance and a burst is quiet
    interval: 1m
    input_series:
      - {series: 'callproof_healthy{service="worker"}', values: 1x10 stale 1x20}
      - {series: 'callproof_healthy{service="sink"}', values: 1x30}
      - {series: 'callproof_healthy{service="alerts"}', values: 1x30}
      - {series: 'callproof_healthy{service="canary"}', values: 1x30}
      - {series: 'callproof_ready{service="alerts"}', values: 1x10 0 0 1x20}
      - {series: 'callproof_ready{service="worker"}', values: 1x10 0 0 1x20}
      - {series: 'up{job="callproof-worker"}', values: 1x10 0 1x20}
      - {series: 'up{job="another-product"}', values: 0x30}
      - {series: 'callproof_canary_last_success_timestamp_seconds{partition="0"}', values: 0+60x10 0 720+60x20}
      - {series: 'callproof_clock_delay_seconds{partition="0"}', values: 1x10 90 1x20}
      - {series: 'callproof_lag_records{job="callproof-worker"}', values: 0x10 50000 20000 0x20}
      - {series: 'callproof_checkpoints_total{outcome="failed"}', values: 0x5 1x25}
      - {series: 'callproof_alert_receiver_failing{receiver="pager"}', values: 0x10 1 0x20}
      - {series: callproof_alerts_unrouted, values: 0x30}
      - {series: callproof_alert_rules_valid, values: 1x30}
      - {series: callproof_alert_records_too_old_total, values: 0x30}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[30m])
        eval_time: 30m
        exp_samples: []

  - name: with no metrics at all, every needed service is missed
    promql_expr_test:
      - expr: count by (alertname, service) (ALERTS{alertstate="firing", severity="critical"})
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="CallproofServiceMissing", service="worker"}', value: 1}
          - {labels: '{alertname="CallproofServiceMissing", service="sink"}', value: 1}
          - {labels: '{alertname="CallproofServiceMissing", service="alerts"}', value: 1}
          - {labels: '{alertname="CallproofServiceMissing", service="canary"}', value: 1}

  - name: each fault fires its alert
    interval: 1m
    input_series:
      - {series: 'callproof_healthy{service="worker"}', values: 0x20}
      - {series: 'callproof_ready{service="worker"}', values: 0x20}
      - {series: 'callproof_healthy{service="sink"}', values: 1x20}
      - {series: 'callproof_ready{service="sink"}', values: 0x20}
      - {series: 'callproof_healthy{service="alerts"}', values: 1x20}
      - {series: 'callproof_ready{service="alerts"}', values: 0x20}
      - {series: 'callproof_healthy{service="canary"}', values: 1x20}
      - {series: 'up{job="callproof-gateway"}', values: 0x20}
      - {series: 'callproof_canary_last_success_timestamp_seconds{partition="0"}', values: 0+60x20}
      - {series: 'callproof_canary_last_success_timestamp_seconds{partition="1"}', values: 0x20}
      - {series: 'callproof_clock_delay_seconds{partition="0"}', values: 0+60x20}
      - {series: 'callproof_lag_records{job="callproof-sink"}', values: 20000x20}
      - {series: 'callproof_checkpoints_total{outcome="failed"}', values: 0+1x20}
      - {series: 'callproof_dead_letters_total{cause="first"}', values: _x10 1x10}
      - {series: 'callproof_dead_letters_total{cause="more"}', values: 1x10 2x10}
      - {series: 'callproof_dead_letters_total{cause="long ago"}', values: 7x20}
      - {series: 'callproof_dropped_total{cause="first"}', values: _x10 1x10}
      - {series: 'callproof_dropped_total{cause="more"}', values: 1x10 2x10}
      - {series: 'callproof_alert_receiver_failing{receiver="pager"}', values: 1x20}
      - {series: callproof_alerts_unrouted, values: 1x20}
      - {series: callproof_alert_rules_valid, values: 0x20}
      - {series: callproof_alert_records_too_old_total, values: 0x10 3x10}
    alert_rule_test:
      - alertname: CallproofCanaryFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, owner: pipeline}
            exp_annotations:
              summary: Events do not get through 1 partitions. The canary's log says where to look.
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="CallproofInstanceDown"}', value: 1}
          - {labels: '{alertname="CallproofServiceStalled"}', value: 1}
          - {labels: '{alertname="CallproofServiceNotReady"}', value: 1}
          - {labels: '{alertname="CallproofCanaryFailing"}', value: 1}
          - {labels: '{alertname="CallproofClockDelayed"}', value: 1}
          - {labels: '{alertname="CallproofLagHigh"}', value: 1}
          - {labels: '{alertname="CallproofCheckpointsFailing"}', value: 1}
          - {labels: '{alertname="CallproofDeadLetters"}', value: 2}
          - {labels: '{alertname="CallproofRecordsDropped"}', value: 2}
          - {labels: '{alertname="CallproofAlerterBlind"}', value: 1}
          - {labels: '{alertname="CallproofReceiverFailing"}', value: 1}
          - {labels: '{alertname="CallproofAlertsUnrouted"}', value: 1}
          - {labels: '{alertname="CallproofAlertRulesRefused"}', value: 1}
          - {labels: '{alertname="CallproofAnomaliesTooOld"}', value: 1}
