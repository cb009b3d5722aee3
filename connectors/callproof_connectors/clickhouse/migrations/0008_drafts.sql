-- Every delivery of an event agrees on `stopped`, so the others can be left out before FINAL.

CREATE OR REPLACE VIEW drafts_since AS
SELECT * FROM stored_events FINAL
PREWHERE _partition_id >= toString(toYYYYMMDD({since:DateTime} - 3600, 'UTC'))
    AND stored_at >= {since:DateTime} - 3600 AND stopped
WHERE received_at >= {since:DateTime};
