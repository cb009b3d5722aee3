-- What a check on a claim expected and observed, and which drafts the guard stopped.

ALTER TABLE stored_claims
    ADD COLUMN IF NOT EXISTS kind LowCardinality(String),
    ADD COLUMN IF NOT EXISTS rule LowCardinality(String),
    ADD COLUMN IF NOT EXISTS expected String COMMENT 'content' CODEC(ZSTD),
    ADD COLUMN IF NOT EXISTS observed String COMMENT 'content' CODEC(ZSTD),
    ADD COLUMN IF NOT EXISTS stopped Bool,
    ADD COLUMN IF NOT EXISTS retracted Bool;

ALTER TABLE stored_anomalies
    ADD COLUMN IF NOT EXISTS expected String COMMENT 'content' CODEC(ZSTD),
    ADD COLUMN IF NOT EXISTS observed String COMMENT 'content' CODEC(ZSTD);

ALTER TABLE stored_events ADD COLUMN IF NOT EXISTS stopped Bool;

-- A view keeps the columns that it was made with.

CREATE OR REPLACE VIEW events AS SELECT * FROM stored_events FINAL;

CREATE OR REPLACE VIEW claims AS
SELECT * EXCEPT retracted FROM stored_claims FINAL WHERE NOT retracted;

CREATE OR REPLACE VIEW claims_since AS
SELECT * EXCEPT retracted FROM stored_claims FINAL
PREWHERE _partition_id >= toString(toYYYYMMDD({since:DateTime('UTC')} - 3600))
WHERE received_at >= {since:DateTime('UTC')} AND NOT retracted;

CREATE OR REPLACE VIEW anomalies AS SELECT * FROM stored_anomalies FINAL;
