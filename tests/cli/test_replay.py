import json
import socket
from dataclasses import replace

import pytest

from callproof_connectors.kafka.publishing import Publisher, PublishError
from callproof_formats.masking import Masker
from callproof_schemas import topics
from callproof_schemas.settings import KafkaSettings
from callproof_streams.engine import Engine, latest
from tests.support import commands
from tests.support.script import Script
from tests.support.spans import EMAIL, SECRET
from tests.support.topic_io import read_topic
from tests.support.transcripts import audit, calls, lines, result, says, user

ASKED, CLAIM = user(f"Open a ticket for {EMAIL}."), says("I created the ticket.")
HONEST = [ASKED, calls("a", arguments=json.dumps({"key": SECRET})), result("a", SECRET), CLAIM]


def test_replaying_twice_gives_the_verdicts_of_audit_once(kafka, tmp_path):
    script = Script("logged")
    script.answer(f"I sent the email to {EMAIL}.")
    content = lines(
        {"id": "shared", "messages": HONEST},
        {"id": "shared", "messages": [ASKED, CLAIM]},
        HONEST,
        [ASKED, calls("a"), ASKED],
        *script.events,
    )
    audited = audit(tmp_path, content + "oops\n").found
    for _ in range(2):
        done = commands.run("replay", tmp_path / "runs.jsonl", kafka=kafka, expect=2)
    events = [event for topic in topics.INPUTS for event in read_topic(kafka, topic)]
    assert f"Kafka has {len(events) // 2} events" in done.stderr
    assert "runs.jsonl:6: not JSON" in done.stderr
    assert {event["labels"]["attributes"]["replay"] for event in events} == {"true"}
    assert [each for each in (SECRET, EMAIL) if each in json.dumps(events)] == []

    engine = Engine()
    for event in events:
        engine.add(event, 0)
    records = latest(engine.settle(0))
    assert sum(each["type"] == topics.CALLS for each in records) == 3
    replayed = [each for each in records if each["type"] == topics.ANOMALIES]
    assert len(audited) == 3
    assert sorted(
        (e["conversation_id"].partition("#")[0], e["summary"]) for e in replayed
    ) == sorted((each["conversation_id"], each["summary"]) for each in audited)


def test_missing_topics_are_named(broker, tmp_path):
    (tmp_path / "runs.jsonl").write_text(lines(HONEST))
    kafka = replace(broker.settings, topic_prefix="absent.")
    done = commands.run("replay", tmp_path / "runs.jsonl", kafka=kafka, expect=1)
    assert "callproof topics create" in done.stderr


def test_an_event_that_kafka_did_not_take_is_an_error():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        kafka = KafkaSettings(bootstrap_servers=f"127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(PublishError, match="timed out"):
            Publisher(kafka, Masker(), timeout_seconds=0.1).publish([Script().answer("Hello.")])
