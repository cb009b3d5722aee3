"""A figure counts only if the contender did the whole job."""

import json
from collections.abc import Iterable
from typing import Any

from benchmarks.worker.contenders import Contender
from benchmarks.worker.traffic import Traffic
from callproof_schemas import topics
from callproof_schemas.codec import Codec
from callproof_schemas.records import Result
from callproof_schemas.settings import KafkaSettings
from callproof_streams.engine import Engine, latest
from tests.support.topic_io import read_messages, read_topic

_RESULTS = (topics.CALLS, topics.CLAIMS, topics.ANOMALIES)
_COMPARED = ("type", "id", "state", "verdict", "kind", "reason")


def same(what: str, found: set[Any], expected: set[Any]) -> None:
    if found != expected:
        missing, extra = list(expected - found), list(found - expected)
        raise RuntimeError(
            f"wrong {what}: {len(missing)} of {len(expected)} are missing, such as {missing[:3]}, "
            f"and {len(extra)} are extra, such as {extra[:3]}"
        )


def every_call_published(kafka: KafkaSettings, call_ids: set[str]) -> None:
    calls = read_topic(kafka, topics.CALLS)
    same("calls", {call["call_id"] for call in calls}, call_ids)


def agrees_with_the_engine(kafka: KafkaSettings, traffic: Traffic) -> None:
    codec, engine = Codec(), Engine()
    for topic, _, value in traffic.messages:
        engine.add(codec.decode(topic, value), 1)
    published = (record for name in _RESULTS for record in read_topic(kafka, name))
    same("verdicts", _verdicts(published), _verdicts(engine.settle(1)))


def joined_each_call_once(peer: Contender, traffic: Traffic) -> None:
    for topic in peer.outputs:
        joined = [json.loads(each.value())["call_id"] for each in read_messages(peer.kafka, topic)]
        same(f"calls from {peer.group}", set(joined), traffic.ended_call_ids)
        if len(joined) != len(traffic.ended_call_ids):
            raise RuntimeError(f"{peer.group} wrote some calls twice")


def _verdicts(records: Iterable[Result]) -> set[tuple[Any, ...]]:
    standing = (record for record in latest(records) if record.get("status") != "resolved")
    return {tuple(map(record.get, _COMPARED)) for record in standing}
