-- A time without a zone, as Grafana's macros give it, is the server's. Days are counted in UTC.
-- Rows stored earlier are left out before FINAL, which is most of the work for a short range.

CREATE OR REPLACE VIEW events_since AS
SELECT *, stored_at FROM stored_events FINAL
PREWHERE _partition_id >= toString(toYYYYMMDD({since:DateTime} - 3600, 'UTC'))
    AND stored_at >= {since:DateTime} - 3600
WHERE received_at >= {since:DateTime};

CREATE OR REPLACE VIEW calls_since AS
SELECT * EXCEPT retracted FROM stored_calls FINAL
PREWHERE _partition_id >= toString(toYYYYMMDD({since:DateTime} - 3600, 'UTC'))
    AND stored_at >= {since:DateTime} - 3600
WHERE received_at >= {since:DateTime} AND NOT retracted;

CREATE OR REPLACE VIEW claims_since AS
SELECT * EXCEPT retracted FROM stored_claims FINAL
PREWHERE _partition_id >= toString(toYYYYMMDD({since:DateTime} - 3600, 'UTC'))
    AND stored_at >= {since:DateTime} - 3600
WHERE received_at >= {since:DateTime} AND NOT retracted;

CREATE OR REPLACE VIEW anomalies_since AS
SELECT * FROM stored_anomalies FINAL
PREWHERE _partition_id >= toString(toYYYYMMDD({since:DateTime} - 3600, 'UTC'))
    AND stored_at >= {since:DateTime} - 3600
WHERE due_at >= {since:DateTime};
