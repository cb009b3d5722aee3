"""Every topic, declared once. Names are given without the prefix."""

from dataclasses import dataclass
from typing import Final

MODEL_OUTPUT: Final = "model-output"
TOOL_REQUEST: Final = "tool-request"
EXECUTION_START: Final = "execution-start"
EXECUTION_END: Final = "execution-end"
VERIFICATION: Final = "verification"
CALLS: Final = "calls"
CLAIMS: Final = "claims"
ANOMALIES: Final = "anomalies"
TURNS: Final = "turns"
DEAD_LETTERS: Final = "dead-letters"
STATE: Final = "state"

INPUTS = (MODEL_OUTPUT, TOOL_REQUEST, EXECUTION_START, EXECUTION_END, VERIFICATION)
RESULTS = (CALLS, CLAIMS, ANOMALIES, TURNS)
OUTPUTS = (*RESULTS, DEAD_LETTERS)

DAY_MS = 86_400_000


@dataclass(frozen=True)
class Topic:
    name: str
    config: dict[str, str]


def declared_topics(retention_days: int) -> list[Topic]:
    """All of them need the same number of partitions."""
    retained = {"cleanup.policy": "delete", "retention.ms": str(retention_days * DAY_MS)}
    # Kafka deletes and compacts closed segments only, so a quiet topic must still roll.
    rolled = {"segment.ms": str(DAY_MS)}
    # Deadlines run on the broker's clock, which an agent cannot get wrong.
    broker_time = {"message.timestamp.type": "LogAppendTime"}
    compacted = {
        "cleanup.policy": "compact",
        "max.compaction.lag.ms": str(DAY_MS),
        # A restore reads whatever has not been compacted yet.
        "segment.bytes": str(64 * 1024 * 1024),
    }
    return [
        *(Topic(name, retained | rolled | broker_time) for name in INPUTS),
        *(Topic(name, retained | rolled) for name in OUTPUTS),
        Topic(STATE, compacted | rolled),
    ]
