"""What is exported is judged as the original was, wherever the server's clock is set."""

import pytest

from callproof_connectors.queries.export import Choice, stored_conversations
from callproof_schemas.codec import Codec
from tests.support.site import false_claim, judge_and_store, script
from tests.support.storage import NOW

EVERYTHING = Choice(86_400, 2**32 - 1, [], [])


def normal(event):
    codec = Codec()
    return codec.decode(event["type"], codec.encode(event))


def test_events_come_back_as_they_were(clickhouse):
    played = false_claim("one")
    played.verify("1")
    judge_and_store(clickhouse, played, false_claim("other"))
    [exported] = stored_conversations(clickhouse, Choice(86_400, 2**32 - 1, [], ["one"]))
    assert [normal(event) for event, _ in exported] == list(map(normal, played.events))
    assert len(list(stored_conversations(clickhouse, EVERYTHING))) == 2
    assert not list(stored_conversations(clickhouse, Choice(86_400, 2**32 - 1, ["nobody"], [])))


@pytest.mark.parametrize("zone", ["Asia/Seoul", "America/Los_Angeles"])
def test_a_time_without_a_zone_is_the_servers(clickhouse, zone):
    played = [script(f"c{minutes}", minutes_ago=minutes) for minutes in (20, 300)]
    for each in played:
        each.answer("Hello.")
    judge_and_store(clickhouse, *played)
    query = f"SELECT conversation_id FROM events_since(since = toDateTime({NOW // 10**6 - 3600}))"
    assert clickhouse.query(query, settings={"session_timezone": zone}).result_rows == [("c20",)]
