"""Compares what a pipeline stored with the pure engine's answer for the same events."""

from collections import Counter
from dataclasses import dataclass, field

from callproof_schemas import topics
from callproof_streams.engine import Engine, latest
from tests.support.topic_io import read_topic

# Revisions and the times taken from Kafka differ from run to run. Everything else must not.
_SHARED = ("id", "conversation_id", "request_id", "agent")
_COLUMNS = {
    topics.CALLS: (*_SHARED, "call_id", "tool", "state", "attempts", "error_category", "event_ids"),
    topics.CLAIMS: (*_SHARED, "text", "verdict", "reason", "calls"),
    topics.ANOMALIES: (*_SHARED, "kind", "reason", "severity", "call_id", "evidence", "summary"),
    topics.TURNS: (*_SHARED, "reason", "lasting"),
}


@dataclass
class Outcome:
    events: int = 0
    rows: int = 0
    lost: list = field(default_factory=list)
    """Rows that ClickHouse should hold and does not, as they should be."""
    unpublished: list = field(default_factory=list)
    """Those of them that Kafka lacks too, which clears the sink."""
    unexpected: list = field(default_factory=list)
    """Rows that it holds and should not, such as a false anomaly left open."""
    doubled: list = field(default_factory=list)
    """Records that were committed to an output topic twice, or with a revision that went back."""
    false_pages: list = field(default_factory=list)
    """Critical anomalies that were ever published, even if resolved since, and are not real."""
    passing: int = 0
    """False anomalies of a lower severity that were published and then resolved. Not a miss."""

    @property
    def misses(self):
        found = {
            "lost": self.lost,
            "unpublished": self.unpublished,
            "unexpected": self.unexpected,
            "doubled": self.doubled,
            "false pages": self.false_pages,
        }
        return {name: records[:3] for name, records in found.items() if records}


def compare(pipeline, client, policy):
    kafka, events, dead_letter_causes = pipeline.kafka, pipeline.events, pipeline.dead_letter_causes
    expected = _pure_answer(events, policy)
    outcome = Outcome(events=len(events), rows=len(expected))
    wanted = Counter(_row(record["type"], record) for record in expected)
    wanted.update(("event", event["event_id"]) for event in events + pipeline.unjudged_events)
    wanted.update(("dead letter", cause) for cause in dead_letter_causes)
    stored = Counter(_stored_rows(client))
    outcome.lost, outcome.unexpected = list(wanted - stored), list(stored - wanted)

    revisions = {}
    published = [record for name in _COLUMNS for record in read_topic(kafka, name)]
    for record in published:
        if record["revision"] <= revisions.get(record["id"], -1):
            outcome.doubled.append(record)
        revisions[record["id"]] = record["revision"]
    outcome.unpublished = [each for each in expected if each["id"] not in revisions]
    letters = read_topic(kafka, topics.DEAD_LETTERS)
    places = Counter((each["topic"], each["partition"], each["offset"]) for each in letters)
    outcome.doubled += [place for place, count in places.items() if count > 1]
    # The sink notes unreadable records too, so ClickHouse alone does not show a letter lost.
    outcome.lost += Counter(dead_letter_causes) - Counter(each["cause"] for each in letters)

    real = {record["id"]: record.get("severity") for record in expected}
    opened = [record for record in published if record.get("status") == "open"]
    outcome.false_pages = [
        each for each in opened if each["severity"] == "critical" != real.get(each["id"])
    ]
    outcome.passing = len({each["id"] for each in opened} - real.keys())
    return outcome


def _pure_answer(events, policy):
    engine = Engine(policy, turns=True)
    for event in events:
        engine.add(event, 1)
    return [record for record in latest(engine.settle(1)) if record.get("status") != "resolved"]


def _row(table, record):
    values = (record.get(column) for column in _COLUMNS[table])
    return table, *(tuple(value) if isinstance(value, list) else value or "" for value in values)


def _stored_rows(client):
    for table, columns in _COLUMNS.items():
        condition = "status = 'open'" if table == topics.ANOMALIES else "true"
        query = f"SELECT {', '.join(columns)} FROM {table} WHERE {condition}"
        yield from (_row(table, row) for row in client.query(query).named_results())
    yield from client.query("SELECT 'event', event_id FROM events").result_rows
    yield from client.query("SELECT 'dead letter', cause FROM dead_letters").result_rows
