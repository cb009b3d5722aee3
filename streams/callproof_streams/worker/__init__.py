"""Faust and Kafka around the engine.

| Module | Job | I/O |
|---|---|---|
| `clock` | A partition's time, and its five inputs merged by it | none |
| `partition` | Records in, changes to commit out | none |
| `checkpoint` | The stored format of offsets and clock | none |
| `changelog` | Fencing, restore and transactions | confluent-kafka |
| `group` | Membership, fetches and probes | Faust, with every private call |
| `metrics` | Lag, clock delay and counts | none |
| `service` | Runs the others | |
"""

from callproof_streams.worker.service import DEFAULT_SESSION_TIMEOUT_SECONDS, run_worker

__all__ = ["DEFAULT_SESSION_TIMEOUT_SECONDS", "run_worker"]
