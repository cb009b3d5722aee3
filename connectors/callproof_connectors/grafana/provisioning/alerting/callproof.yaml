# No contact point is set here: alerts follow Grafana's default notification policy.
# When ClickHouse is down, only the last rule fires, so that one outage is one page.
# Models make up tool names, and a contact point may render markup, so labels hold plain names.
apiVersion: 1
groups:
  - name: callproof
    folder: Callproof
    interval: 1m
    rules:
      - uid: callproof-critical
        title: Critical anomalies
        condition: B
        for: 1m
        noDataState: OK
        execErrState: KeepLast
        labels: {severity: critical}
        dashboardUid: callproof-overview
        panelId: 10
        annotations:
          summary: Critical anomalies from the last 15 minutes are still open.
          description: Each one links to its timeline and says what to check.
        data:
          - refId: A
            datasourceUid: callproof
            relativeTimeRange: {from: 900, to: 0}
            model:
              refId: A
              pluginVersion: 4.20.0
              editorType: sql
              queryType: table
              format: 1
              rawSql: |
                SELECT kind, owner, count() AS anomalies
                FROM anomalies_since(since = $__fromTime)
                WHERE $__timeFilter(due_at) AND agent != 'callproof-canary'
                  AND severity = 'critical' AND status = 'open'
                GROUP BY kind, owner
          - refId: B
            datasourceUid: __expr__
            model:
              refId: B
              type: threshold
              expression: A
              conditions: [{evaluator: {type: gt, params: [0]}}]

      - uid: callproof-unsupported
        title: Many unsupported claims
        condition: B
        for: 5m
        noDataState: OK
        execErrState: KeepLast
        labels: {severity: warning}
        dashboardUid: callproof-comparison
        panelId: 1
        annotations:
          summary: Over 5% of the claims checked in the last hour are unsupported.
          description: Compare models, prompt versions and releases for what changed.
        data:
          - refId: A
            datasourceUid: callproof
            relativeTimeRange: {from: 3600, to: 0}
            model:
              refId: A
              pluginVersion: 4.20.0
              editorType: sql
              queryType: table
              format: 1
              rawSql: |
                SELECT countIf(verdict = 'unsupported') / count() AS rate
                FROM claims_since(since = $__fromTime)
                WHERE $__timeFilter(received_at) AND agent != 'callproof-canary'
                  AND verdict != 'not_checkable' AND NOT stopped
                HAVING count() >= 50
          - refId: B
            datasourceUid: __expr__
            model:
              refId: B
              type: threshold
              expression: A
              conditions: [{evaluator: {type: gt, params: [0.05]}}]

      - uid: callproof-failing-tool
        title: A tool is failing
        condition: B
        for: 5m
        noDataState: OK
        execErrState: KeepLast
        labels: {severity: warning}
        dashboardUid: callproof-tools
        panelId: 6
        annotations:
          summary: Over half of a tool's calls failed in the last 15 minutes.
          description: The error category says whether it is access, the network or the tool.
        data:
          - refId: A
            datasourceUid: callproof
            relativeTimeRange: {from: 900, to: 0}
            model:
              refId: A
              pluginVersion: 4.20.0
              editorType: sql
              queryType: table
              format: 1
              rawSql: |
                SELECT replaceRegexpAll(tool, '[^\\pL\\pN_.-]', '_') AS tool_name,
                  countIf(state IN ('failed', 'unknown')) / count() AS rate
                FROM calls_since(since = $__fromTime)
                WHERE $__timeFilter(received_at) AND agent != 'callproof-canary'
                  AND state IN ('succeeded', 'verified', 'failed', 'unknown')
                GROUP BY tool_name
                HAVING count() >= 20
          - refId: B
            datasourceUid: __expr__
            model:
              refId: B
              type: threshold
              expression: A
              conditions: [{evaluator: {type: gt, params: [0.5]}}]

      - uid: callproof-dead-letters
        title: Dead letters
        condition: B
        for: 0s
        noDataState: OK
        execErrState: KeepLast
        labels: {severity: warning}
        dashboardUid: callproof-pipeline
        panelId: 9
        annotations:
          summary: Records could not be used in the last 15 minutes.
          description: Find the producer from the topic and offset.
        data:
          - refId: A
            datasourceUid: callproof
            relativeTimeRange: {from: 900, to: 0}
            model:
              refId: A
              pluginVersion: 4.20.0
              editorType: sql
              queryType: table
              format: 1
              rawSql: |
                SELECT cause, count() AS letters
                FROM dead_letters
                WHERE $__timeFilter(received_at)
                GROUP BY cause
          - refId: B
            datasourceUid: __expr__
            model:
              refId: B
              type: threshold
              expression: A
              conditions: [{evaluator: {type: gt, params: [0]}}]

      - uid: callproof-silent
        title: The pipeline is silent
        condition: B
        for: 5m
        noDataState: Alerting
        execErrState: Alerting
        labels: {severity: critical}
        dashboardUid: callproof-pipeline
        panelId: 1
        annotations:
          summary: No canary call reached ClickHouse in the last 10 minutes.
          description: Check the canary, Kafka, the worker, the sink and ClickHouse, in that order.
        data:
          - refId: A
            datasourceUid: callproof
            relativeTimeRange: {from: 600, to: 0}
            model:
              refId: A
              pluginVersion: 4.20.0
              editorType: sql
              queryType: table
              format: 1
              rawSql: |
                SELECT toUInt32(count() = 0) AS silent
                FROM stored_calls
                WHERE stored_at >= $__fromTime - 3600 AND $__timeFilter(received_at)
                  AND agent = 'callproof-canary'
          - refId: B
            datasourceUid: __expr__
            model:
              refId: B
              type: threshold
              expression: A
              conditions: [{evaluator: {type: gt, params: [0]}}]
