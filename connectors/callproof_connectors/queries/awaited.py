"""Whether a claim is still on its way from a worker that is behind.

No record says that a message has no claims, so the engine is asked whether it will have any.
"""

from clickhouse_connect.driver import Client

from callproof_connectors.queries.export import event_of
from callproof_connectors.queries.reading import IN_CONVERSATION, select
from callproof_streams.engine import Engine
from callproof_streams.engine.claims import LexiconExtractor
from callproof_streams.engine.policy import Policy

# A worker with an extractor of its own may never publish what is expected here.
_AWAITED_SECONDS = 3600
_MAX_MESSAGES = 20
_MAX_EVENTS = 1000

_WITHOUT_CLAIMS = f"""
    SELECT event_id, text FROM events
    WHERE {IN_CONVERSATION} AND request_id = coalesce({{request:Nullable(String)}}, request_id)
        AND text != '' AND NOT stopped AND received_at > now() - {_AWAITED_SECONDS}
        AND event_id NOT IN (SELECT event_id FROM claims WHERE {IN_CONVERSATION})
    ORDER BY received_at DESC LIMIT {_MAX_MESSAGES}
"""
_LATEST_EVENTS = f"""
    SELECT *, toUnixTimestamp64Micro(occurred_at) AS occurred FROM events
    WHERE {IN_CONVERSATION} AND details != '' ORDER BY received_at DESC LIMIT {_MAX_EVENTS}
"""


def awaits_claims(
    client: Client, policy: Policy, conversation_id: str, request_id: str | None
) -> bool:
    read = LexiconExtractor(policy).read
    messages = select(client, _WITHOUT_CLAIMS, conversation=conversation_id, request=request_id)
    worded = {each["event_id"] for each in messages if read(each["text"]).statements}
    if not worded:
        return False
    engine = Engine(policy)
    for row in select(client, _LATEST_EVENTS, conversation=conversation_id):
        engine.add(event_of(row), 0)
    records = engine.settle(policy.batch_ms)
    return any(each["type"] == "claims" and each["event_id"] in worded for each in records)
