-- A row's key holds no time: a redelivered or replayed record has the same ids and later times,
-- and must replace its twin. Rows are partitioned by the day they were stored, which no agent's
-- clock can move. Reading with FINAL removes twins across partitions too.
--
-- The sink commits its offsets after an insert, so an insert must reach the disk.
-- `callproof migrate` sets the TTLs. The shorter one goes on each column marked 'content'.

CREATE TABLE IF NOT EXISTS stored_events (
    event_id String,
    type LowCardinality(String),
    conversation_id String,
    request_id String,
    agent LowCardinality(String),
    model LowCardinality(String),
    occurred_at DateTime64(6, 'UTC'),
    received_at DateTime64(6, 'UTC'),
    tenant String,
    subject String,
    release LowCardinality(String),
    prompt_version LowCardinality(String),
    trace_id String,
    attributes Map(String, String),
    producer_id String,
    seq Int64,
    call_id String,
    tool LowCardinality(String),
    status LowCardinality(String),
    turn_ended Bool,
    response_id String,
    execution_id String,
    idempotency_key String,
    arguments_digest String,
    result_digest String,
    error_category LowCardinality(String),
    error_code String,
    user_request String COMMENT 'content' CODEC(ZSTD),
    text String COMMENT 'content' CODEC(ZSTD),
    arguments String COMMENT 'content' CODEC(ZSTD),
    result String COMMENT 'content' CODEC(ZSTD),
    error_message String COMMENT 'content' CODEC(ZSTD),
    details String COMMENT 'content' CODEC(ZSTD),
    -- The first delivery wins, as it does in the worker.
    earliness Int64 MATERIALIZED 4102444800000000 - toUnixTimestamp64Micro(received_at),
    stored_at DateTime('UTC') MATERIALIZED now(),
    INDEX conversation conversation_id TYPE bloom_filter(0.001) GRANULARITY 1
)
ENGINE = ReplacingMergeTree(earliness)
PARTITION BY toYYYYMMDD(stored_at)
ORDER BY (conversation_id, event_id)
SETTINGS index_granularity = 1024, fsync_after_insert = 1;

CREATE TABLE IF NOT EXISTS stored_calls (
    id String,
    revision Int64,
    conversation_id String,
    request_id String,
    agent LowCardinality(String),
    model LowCardinality(String),
    occurred_at DateTime64(6, 'UTC'),
    received_at DateTime64(6, 'UTC'),
    tenant String,
    subject String,
    release LowCardinality(String),
    prompt_version LowCardinality(String),
    trace_id String,
    attributes Map(String, String),
    call_id String,
    tool LowCardinality(String),
    executor LowCardinality(String),
    effect LowCardinality(String),
    state LowCardinality(String),
    attempts Int32,
    requested_at Nullable(DateTime64(6, 'UTC')),
    decided_at Nullable(DateTime64(6, 'UTC')),
    started_at Nullable(DateTime64(6, 'UTC')),
    ended_at Nullable(DateTime64(6, 'UTC')),
    verified_at Nullable(DateTime64(6, 'UTC')),
    error_category LowCardinality(String),
    error_code String,
    operation_id String,
    event_ids Array(String),
    retracted Bool,
    stored_at DateTime('UTC') MATERIALIZED now(),
    INDEX conversation conversation_id TYPE bloom_filter(0.001) GRANULARITY 1
)
ENGINE = ReplacingMergeTree(revision)
PARTITION BY toYYYYMMDD(stored_at)
ORDER BY (conversation_id, id)
SETTINGS index_granularity = 1024, fsync_after_insert = 1;

CREATE TABLE IF NOT EXISTS stored_claims (
    id String,
    revision Int64,
    conversation_id String,
    request_id String,
    agent LowCardinality(String),
    model LowCardinality(String),
    occurred_at DateTime64(6, 'UTC'),
    received_at DateTime64(6, 'UTC'),
    tenant String,
    subject String,
    release LowCardinality(String),
    prompt_version LowCardinality(String),
    trace_id String,
    attributes Map(String, String),
    event_id String,
    span_start Int32,
    span_end Int32,
    text String COMMENT 'content' CODEC(ZSTD),
    action LowCardinality(String),
    verdict LowCardinality(String),
    reason LowCardinality(String),
    calls Array(String),
    stored_at DateTime('UTC') MATERIALIZED now(),
    INDEX conversation conversation_id TYPE bloom_filter(0.001) GRANULARITY 1
)
ENGINE = ReplacingMergeTree(revision)
PARTITION BY toYYYYMMDD(stored_at)
ORDER BY (conversation_id, id)
SETTINGS index_granularity = 1024, fsync_after_insert = 1;

CREATE TABLE IF NOT EXISTS stored_anomalies (
    id String,
    revision Int64,
    conversation_id String,
    request_id String,
    agent LowCardinality(String),
    model LowCardinality(String),
    occurred_at DateTime64(6, 'UTC'),
    received_at DateTime64(6, 'UTC'),
    tenant String,
    subject String,
    release LowCardinality(String),
    prompt_version LowCardinality(String),
    trace_id String,
    attributes Map(String, String),
    kind LowCardinality(String),
    reason LowCardinality(String),
    severity LowCardinality(String),
    status LowCardinality(String),
    confirmed Bool,
    layer LowCardinality(String),
    owner LowCardinality(String),
    call_id String,
    tool LowCardinality(String),
    call String,
    claim String,
    evidence Array(String),
    summary String COMMENT 'content' CODEC(ZSTD),
    advice String,
    due_at DateTime64(6, 'UTC'),
    resolved_at Nullable(DateTime64(6, 'UTC')),
    stored_at DateTime('UTC') MATERIALIZED now(),
    INDEX conversation conversation_id TYPE bloom_filter(0.001) GRANULARITY 1
)
ENGINE = ReplacingMergeTree(revision)
PARTITION BY toYYYYMMDD(stored_at)
ORDER BY (conversation_id, id)
SETTINGS index_granularity = 1024, fsync_after_insert = 1;

-- A topic that is made anew repeats its offsets, so here the time is part of the key.
CREATE TABLE IF NOT EXISTS stored_dead_letters (
    topic LowCardinality(String),
    partition Int32,
    offset Int64,
    received_at DateTime64(6, 'UTC'),
    conversation_id String,
    subject String,
    cause LowCardinality(String),
    detail String COMMENT 'content' CODEC(ZSTD),
    key String COMMENT 'content' CODEC(ZSTD),
    payload String COMMENT 'content' CODEC(ZSTD),
    size Int64,
    -- The sink also notes what it cannot read. The worker's letter says more, and wins.
    from_worker UInt8,
    stored_at DateTime('UTC') MATERIALIZED now()
)
ENGINE = ReplacingMergeTree(from_worker)
PARTITION BY toYYYYMMDD(stored_at)
ORDER BY (received_at, topic, partition, offset)
SETTINGS fsync_after_insert = 1;

CREATE TABLE IF NOT EXISTS erasures (
    kind LowCardinality(String),
    digest FixedString(32),
    erased_at DateTime64(6, 'UTC') DEFAULT now64(6)
)
ENGINE = MergeTree
ORDER BY (kind, digest)
SETTINGS fsync_after_insert = 1;

CREATE TABLE IF NOT EXISTS retention (
    identifier_days UInt16,
    content_days UInt16,
    -- The last migration whose tables got these TTLs, and 0 while they are being applied.
    applied_to UInt32,
    set_at DateTime64(6, 'UTC') DEFAULT now64(6)
)
ENGINE = MergeTree
ORDER BY set_at;
