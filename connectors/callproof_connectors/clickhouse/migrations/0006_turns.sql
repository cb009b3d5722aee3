-- Whether each request is done, as the engine judged it.

CREATE TABLE IF NOT EXISTS stored_turns (
    id String,
    revision Int64,
    conversation_id String,
    request_id String,
    agent LowCardinality(String),
    occurred_at DateTime64(6, 'UTC'),
    received_at DateTime64(6, 'UTC'),
    tenant String,
    subject String,
    release LowCardinality(String),
    prompt_version LowCardinality(String),
    trace_id String,
    attributes Map(String, String),
    status LowCardinality(String),
    reason LowCardinality(String),
    lasting Array(LowCardinality(String)),
    judged Map(String, Int64),
    stored_at DateTime('UTC') MATERIALIZED now(),
    INDEX conversation conversation_id TYPE bloom_filter(0.001) GRANULARITY 1
)
ENGINE = ReplacingMergeTree(revision)
PARTITION BY toYYYYMMDD(stored_at)
ORDER BY (conversation_id, id)
SETTINGS index_granularity = 1024, fsync_after_insert = 1;

CREATE OR REPLACE VIEW turns AS SELECT * FROM stored_turns FINAL;
