-- A subject's digest only finds conversations that were still in Kafka at the erasure. Kept for
-- longer, it would let a guess be tested when nothing else does.

ALTER TABLE erasures MODIFY TTL toDateTime(erased_at) + INTERVAL 8 DAY DELETE WHERE kind = 'subject';
