-- What readers query: each record once, at its highest revision.

CREATE OR REPLACE VIEW events AS SELECT * FROM stored_events FINAL;

CREATE OR REPLACE VIEW calls AS
SELECT * EXCEPT retracted FROM stored_calls FINAL WHERE NOT retracted;

CREATE OR REPLACE VIEW claims AS SELECT * FROM stored_claims FINAL;

CREATE OR REPLACE VIEW anomalies AS SELECT * FROM stored_anomalies FINAL;

CREATE OR REPLACE VIEW dead_letters AS SELECT * FROM stored_dead_letters FINAL;

-- The same rows from a time on, without reading older days. A record, and each later revision of
-- it, is stored after Kafka received it, so no older partition can hold the row that wins. The
-- hour allows for clocks that differ. Under FINAL, a condition on stored_at prunes no partition.

CREATE OR REPLACE VIEW events_since AS
SELECT *, stored_at FROM stored_events FINAL
PREWHERE _partition_id >= toString(toYYYYMMDD({since:DateTime('UTC')} - 3600))
WHERE received_at >= {since:DateTime('UTC')};

CREATE OR REPLACE VIEW calls_since AS
SELECT * EXCEPT retracted FROM stored_calls FINAL
PREWHERE _partition_id >= toString(toYYYYMMDD({since:DateTime('UTC')} - 3600))
WHERE received_at >= {since:DateTime('UTC')} AND NOT retracted;

CREATE OR REPLACE VIEW claims_since AS
SELECT * FROM stored_claims FINAL
PREWHERE _partition_id >= toString(toYYYYMMDD({since:DateTime('UTC')} - 3600))
WHERE received_at >= {since:DateTime('UTC')};

-- By when it fell due, which for an abandoned approval is days after its first event.
CREATE OR REPLACE VIEW anomalies_since AS
SELECT * FROM stored_anomalies FINAL
PREWHERE _partition_id >= toString(toYYYYMMDD({since:DateTime('UTC')} - 3600))
WHERE due_at >= {since:DateTime('UTC')};
