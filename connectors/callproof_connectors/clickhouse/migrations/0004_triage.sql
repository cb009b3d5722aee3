-- What a person made of an anomaly. The key is the anomaly's id, which a replay gives again.

CREATE TABLE IF NOT EXISTS stored_triage (
    conversation_id String,
    anomaly_id String,
    mark LowCardinality(String),
    note String COMMENT 'content' CODEC(ZSTD),
    -- When it was marked. The latest mark wins.
    received_at DateTime64(6, 'UTC'),
    -- The anomaly as it stood then. A later revision may give another reason.
    subject String,
    tenant String,
    agent LowCardinality(String),
    tool LowCardinality(String),
    kind LowCardinality(String),
    reason LowCardinality(String),
    rule LowCardinality(String),
    severity LowCardinality(String)
)
ENGINE = ReplacingMergeTree(received_at)
ORDER BY (conversation_id, anomaly_id)
SETTINGS fsync_after_insert = 1;

CREATE OR REPLACE VIEW triage AS SELECT * FROM stored_triage FINAL;
