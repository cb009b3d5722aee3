# Alerts on Callproof itself. Without them, a dead pipeline looks like agents that never fail.
groups:
  - name: callproof-services
    rules:
      - alert: CallproofServiceMissing
        expr: |
          absent(callproof_healthy{service="worker"})
          or absent(callproof_healthy{service="sink"})
          or absent(callproof_healthy{service="alerts"})
          or absent(callproof_healthy{service="canary"})
        for: 3m
        labels: {severity: critical, owner: pipeline}
        annotations:
          summary: "No {{ $labels.service }} reports to Prometheus. Check that one runs and is scraped."

      - alert: CallproofInstanceDown
        expr: up{job=~"callproof.*"} == 0
        for: 5m
        labels: {severity: warning, owner: pipeline}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Check its process and --metrics-host."

      - alert: CallproofServiceStalled
        expr: callproof_healthy == 0
        for: 3m
        labels: {severity: critical, owner: pipeline}
        annotations:
          summary: "The {{ $labels.service }} runs and makes no progress. Read its log."

      - alert: CallproofServiceNotReady
        expr: callproof_ready{service!="alerts"} == 0 and callproof_healthy == 1
        for: 10m
        labels: {severity: warning, owner: pipeline}
        annotations:
          summary: "The {{ $labels.service }} is not doing its job. Check Kafka, the registry and ClickHouse."

  - name: callproof-flow
    rules:
      - alert: CallproofCanaryFailing
        expr: count(time() - max by (partition) (callproof_canary_last_success_timestamp_seconds) > 240)
        for: 3m
        labels: {severity: critical, owner: pipeline}
        annotations:
          summary: "Events do not get through {{ $value }} partitions. The canary's log says where to look."

      - alert: CallproofClockDelayed
        expr: max(callproof_clock_delay_seconds) > 300
        for: 5m
        labels: {severity: critical, owner: pipeline}
        annotations:
          summary: "Verdicts come {{ $value | humanizeDuration }} late. Check the workers' lag and CPU."

      - alert: CallproofLagHigh
        expr: sum by (job) (callproof_lag_records) > 10000
        for: 15m
        labels: {severity: warning, owner: pipeline}
        annotations:
          summary: "{{ $labels.job }} is {{ $value }} records behind. Check its log and CPU."

      - alert: CallproofCheckpointsFailing
        expr: increase(callproof_checkpoints_total{outcome="failed"}[5m]) > 0
        for: 10m
        labels: {severity: warning, owner: pipeline}
        annotations:
          summary: "{{ $labels.job }} keeps failing to save its work. Read its log."

      # A labelled counter is born above zero, which increase() alone would miss.
      - alert: CallproofDeadLetters
        expr: |
          increase(callproof_dead_letters_total[15m]) > 0
          or (callproof_dead_letters_total unless callproof_dead_letters_total offset 15m)
        labels: {severity: warning, owner: pipeline}
        annotations:
          summary: "Events cannot be read ({{ $labels.cause }}). Read the dead-letters topic."

      - alert: CallproofRecordsDropped
        expr: |
          increase(callproof_dropped_total[15m]) > 0
          or (callproof_dropped_total > 0 unless callproof_dropped_total offset 15m)
        labels: {severity: warning, owner: pipeline}
        annotations:
          summary: "{{ $labels.job }} gave up on records ({{ $labels.cause }}). Read its log."

  - name: callproof-alerter
    rules:
      - alert: CallproofAlerterBlind
        expr: callproof_ready{service="alerts"} == 0 and callproof_healthy == 1
        for: 5m
        labels: {severity: critical, owner: pipeline}
        annotations:
          summary: The alerter reads no anomalies, so nothing pages. Check Kafka and its consumer group.

      - alert: CallproofReceiverFailing
        expr: callproof_alert_receiver_failing == 1
        for: 5m
        labels: {severity: critical, owner: pipeline}
        annotations:
          summary: "Alerts wait for {{ $labels.receiver }}. Check its URL and the alerter's log."

      - alert: CallproofAlertsUnrouted
        expr: callproof_alerts_unrouted > 0
        for: 1m
        labels: {severity: critical, owner: pipeline}
        annotations:
          summary: A critical alert has no receiver. The alerter's log names it.

      - alert: CallproofAlertRulesRefused
        expr: callproof_alert_rules_valid == 0
        for: 5m
        labels: {severity: warning, owner: pipeline}
        annotations:
          summary: The rules file has an error, and the alerter will not start again with it. Read its log.

      - alert: CallproofAnomaliesTooOld
        expr: |
          increase(callproof_alert_records_too_old_total[15m]) > 0
          or (
            callproof_alert_records_too_old_total > 0
            unless callproof_alert_records_too_old_total offset 15m
          )
        labels: {severity: warning, owner: pipeline}
        annotations:
          summary: Anomalies came too late to page. Unless this is a replay, review them and check agents' clocks.
