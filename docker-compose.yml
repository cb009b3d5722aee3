# Every part of Callproof on one host, with its ports on loopback. See docs/operating.md.
name: callproof

x-kafka: &kafka
  CALLPROOF_BOOTSTRAP_SERVERS: kafka:19092
  CALLPROOF_REGISTRY_URL: http://registry:8081

x-writer: &writer
  CALLPROOF_CLICKHOUSE_URL: http://clickhouse:8123
  CALLPROOF_CLICKHOUSE_USERNAME: callproof
  CALLPROOF_CLICKHOUSE_PASSWORD: &writer-password ${WRITER_PASSWORD:?run make compose}

x-reader: &reader
  CALLPROOF_CLICKHOUSE_URL: http://clickhouse:8123
  CALLPROOF_CLICKHOUSE_USERNAME: reader
  CALLPROOF_CLICKHOUSE_PASSWORD: &reader-password ${READER_PASSWORD:?run make compose}

x-metrics: &metrics
  CALLPROOF_METRICS_HOST: 0.0.0.0
  CALLPROOF_METRICS_PORT: 9460

x-checked: &checked
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 2m

x-service: &service
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  healthcheck:
    <<: *checked
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9460/readyz')"]

x-done: &done
  condition: service_completed_successfully

x-healthy: &healthy
  condition: service_healthy

services:
  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    environment:
      CLUSTER_ID: Q2FsbHByb29mQ2x1c3RlcA
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:29093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LISTENERS: CONTROLLER://:29093,INTERNAL://:19092,HOST://:9092
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,INTERNAL:PLAINTEXT,HOST:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # A topic made on first use would have the wrong partitions and timestamps.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *checked
      test: /opt/kafka/bin/kafka-broker-api-versions.sh --bootstrap-server kafka:19092 >/dev/null

  registry:
    image: confluentinc/cp-schema-registry:8.2.0
    restart: unless-stopped
    depends_on: {kafka: *healthy}
    environment:
      SCHEMA_REGISTRY_HOST_NAME: registry
      SCHEMA_REGISTRY_LISTENERS: http://0.0.0.0:8081
      SCHEMA_REGISTRY_KAFKASTORE_BOOTSTRAP_SERVERS: kafka:19092
      SCHEMA_REGISTRY_KAFKASTORE_TOPIC_REPLICATION_FACTOR: 1
    ports: ["127.0.0.1:8081:8081"]
    healthcheck:
      <<: *checked
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/8081"]

  clickhouse:
    image: clickhouse:26.3.20.7
    restart: unless-stopped
    environment:
      CLICKHOUSE_USER: callproof
      CLICKHOUSE_PASSWORD: *writer-password
      READER_PASSWORD: *reader-password
    ulimits:
      nofile: 262144
    ports: ["127.0.0.1:8123:8123"]
    volumes:
      - clickhouse:/var/lib/clickhouse
      - ./connectors/callproof_connectors/grafana/clickhouse-user.xml:/etc/clickhouse-server/users.d/reader.xml:ro
    healthcheck:
      <<: *checked
      # By name: while it initializes, a temporary server answers on loopback.
      test: [CMD, wget, -q, --spider, "http://clickhouse:8123/ping"]

  setup-topics:
    build: .
    command: [topics, create]
    depends_on: {kafka: *healthy, registry: *healthy}
    environment:
      <<: *kafka
      CALLPROOF_PARTITIONS: ${CALLPROOF_PARTITIONS:-}
      CALLPROOF_RETENTION_DAYS: ${CALLPROOF_RETENTION_DAYS:-}

  setup-tables:
    build: .
    command: [migrate]
    depends_on: {clickhouse: *healthy}
    environment:
      <<: *writer
      CALLPROOF_CONTENT_DAYS: ${CALLPROOF_CONTENT_DAYS:-}
      CALLPROOF_IDENTIFIER_DAYS: ${CALLPROOF_IDENTIFIER_DAYS:-}

  worker:
    <<: *service
    command: [worker, --cache-dir, /data]
    depends_on: {setup-topics: *done}
    environment:
      <<: [*kafka, *metrics]
    ports: ["127.0.0.1:9461:9460"]
    volumes: ["worker:/data"]

  sink:
    <<: *service
    command: [sink]
    depends_on: {setup-topics: *done, setup-tables: *done}
    environment:
      <<: [*kafka, *writer, *metrics]
    ports: ["127.0.0.1:9462:9460"]

  gateway:
    <<: *service
    command: [gateway, --host, 0.0.0.0, --port, "4318"]
    depends_on: {setup-topics: *done}
    environment:
      <<: [*kafka, *metrics]
      CALLPROOF_GATEWAY_TOKEN: ${CALLPROOF_GATEWAY_TOKEN:?run make compose}
      CALLPROOF_DIGEST_KEY: &digest-key ${CALLPROOF_DIGEST_KEY:-}
    ports: ["127.0.0.1:4318:4318", "127.0.0.1:9466:9460"]

  alerts:
    <<: *service
    command: [alerts, run, --state, /data/alerts.json]
    depends_on: {setup-topics: *done}
    environment:
      <<: [*kafka, *reader, *metrics]
      CALLPROOF_SERVE_URL: ${CALLPROOF_SERVE_URL:-http://127.0.0.1:8080}
      CALLPROOF_ALERTMANAGER_URL: ${CALLPROOF_ALERTMANAGER_URL:-}
      CALLPROOF_SLACK_URL: ${CALLPROOF_SLACK_URL:-}
      CALLPROOF_WEBHOOK_URL: ${CALLPROOF_WEBHOOK_URL:-}
      CALLPROOF_WEBHOOK_SECRET: ${CALLPROOF_WEBHOOK_SECRET:-}
    ports: ["127.0.0.1:9463:9460"]
    volumes: ["alerts:/data"]

  canary:
    <<: *service
    command: [canary]
    depends_on: {worker: *healthy, sink: *healthy}
    environment:
      <<: [*kafka, *reader, *metrics]
    ports: ["127.0.0.1:9465:9460"]

  serve:
    <<: *service
    command: [serve, --host, 0.0.0.0, --port, "8080"]
    depends_on: {setup-tables: *done}
    environment:
      # It writes the marks of triage.
      <<: [*writer, *metrics]
      CALLPROOF_DIGEST_KEY: *digest-key
      CALLPROOF_SERVE_TOKEN: ${CALLPROOF_SERVE_TOKEN:?run make compose}
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:9467:9460"]

  grafana:
    image: grafana/grafana:12.4.10
    restart: unless-stopped
    depends_on: {setup-tables: *done}
    environment:
      GF_PLUGINS_PREINSTALL_SYNC: grafana-clickhouse-datasource@4.20.0
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run make compose}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/callproof/overview.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      READER_PASSWORD: *reader-password
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ./connectors/callproof_connectors/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./connectors/callproof_connectors/grafana/dashboards:/etc/grafana/callproof:ro
    healthcheck:
      <<: *checked
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]

volumes:
  alerts:
  clickhouse:
  grafana:
  kafka:
  worker:
