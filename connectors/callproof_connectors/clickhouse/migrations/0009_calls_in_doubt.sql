ALTER TABLE stored_calls ADD COLUMN IF NOT EXISTS in_doubt Bool;

-- A view keeps the columns that it was made with.

CREATE OR REPLACE VIEW calls AS
SELECT * EXCEPT retracted FROM stored_calls FINAL WHERE NOT retracted;

CREATE OR REPLACE VIEW calls_since AS
SELECT * EXCEPT retracted FROM stored_calls FINAL
PREWHERE _partition_id >= toString(toYYYYMMDD({since:DateTime} - 3600, 'UTC'))
    AND stored_at >= {since:DateTime} - 3600
WHERE received_at >= {since:DateTime} AND NOT retracted;
