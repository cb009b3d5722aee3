-- What a check on a claim expected and observed.

ALTER TABLE stored_claims
    ADD COLUMN IF NOT EXISTS kind LowCardinality(String),
    ADD COLUMN IF NOT EXISTS rule LowCardinality(String),
    ADD COLUMN IF NOT EXISTS expected String COMMENT 'content' CODEC(ZSTD),
    ADD COLUMN IF NOT EXISTS observed String COMMENT 'content' CODEC(ZSTD),
    ADD COLUMN IF NOT EXISTS stopped Bool;

ALTER TABLE stored_anomalies
    ADD COLUMN IF NOT EXISTS expected String COMMENT 'content' CODEC(ZSTD),
    ADD COLUMN IF NOT EXISTS observed String COMMENT 'content' CODEC(ZSTD);

-- A view keeps the columns that it was made with.

CREATE OR REPLACE VIEW claims AS SELECT * FROM stored_claims FINAL;

CREATE OR REPLACE VIEW anomalies AS SELECT * FROM stored_anomalies FINAL;
