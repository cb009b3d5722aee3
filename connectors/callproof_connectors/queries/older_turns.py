"""Tables of format 1 hold no turns, so the engine judges those requests from their events."""

from clickhouse_connect.driver import Client

from callproof_connectors.queries.export import judged_again, stored_events
from callproof_connectors.queries.reading import IN_CONVERSATION, Row, select
from callproof_streams.engine import Engine
from callproof_streams.engine.policy import Policy

MAX_EVENTS = 20_000

# A worker of that format may go on for a while after the migration. Its calls have no turn.
_OLDER = f"""
    SELECT count() AS events, min(details != '') AS has_content,
        min(stored_at) < (SELECT min(applied_at) FROM migrations WHERE name = '0006_turns')
            OR request_id IN (SELECT request_id FROM calls WHERE {IN_CONVERSATION}) AS is_older,
        request_id
    FROM stored_events WHERE {IN_CONVERSATION} GROUP BY request_id
"""


def older_turns(
    client: Client, policy: Policy, conversation_id: str, without_turn: set[str]
) -> dict[str, Row]:
    """By request, oldest first. Empty where the worker has yet to publish them."""
    requests = select(client, _OLDER, conversation=conversation_id)
    if not any(each["is_older"] for each in requests if each["request_id"] in without_turn):
        return {}
    if sum(each["events"] for each in requests) > MAX_EVENTS or not all(
        each["has_content"] for each in requests
    ):
        lost = {"reason": "events_lost", "lasting": ["events_lost"]}
        return {name: {"request_id": name, **lost} for name in without_turn}
    events = next(stored_events(client, [conversation_id]), [])
    records = judged_again(Engine(policy, turns=True), events)
    return {
        each["request_id"]: dict(each)
        for each in sorted(records, key=lambda each: each["occurred_at"])
        if each["type"] == "turns" and each["request_id"] in without_turn
    }
