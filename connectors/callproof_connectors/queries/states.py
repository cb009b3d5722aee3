"""The state of a call, a request or a conversation. ClickHouse does the counting."""

from collections import Counter
from functools import cached_property
from typing import NamedTuple

from clickhouse_connect.driver import Client

from callproof_connectors.queries.awaited import awaits_claims
from callproof_connectors.queries.reading import IN_CONVERSATION, Row, select
from callproof_schemas import topics
from callproof_streams.engine.completion import (
    WAITING,
    first_of,
    reason_among_calls,
    reason_of_call,
    reason_of_claim,
)
from callproof_streams.engine.detectors.records import MAX_EVENT_IDS
from callproof_streams.engine.policy import Policy

# From a verdict falling due to its row in ClickHouse, with room to spare.
_VERDICT_TRAVEL_MS = 4000

_REQUEST = "coalesce({request:Nullable(String)}, request_id)"
_IN_SCOPE = f"{IN_CONVERSATION} AND request_id = {_REQUEST}"
_AGE_MS = "dateDiff('millisecond', received_at, now64())"
_WORKED = "state IN ('accepted', 'succeeded', 'verified')"
_LATER = "ORDER BY occurred_at DESC, id DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"

# The sink stores an event at once, and its verdict seconds later. A call lists the events that it
# was judged by, up to a cap, but not an end that only repeats a result.
_WITH = f"""
    WITH own_calls AS (SELECT * FROM calls WHERE {IN_CONVERSATION}),
    call_events AS (
        SELECT event_id, type, request_id, call_id, arguments_digest FROM events
        WHERE {IN_CONVERSATION} AND type != '{topics.MODEL_OUTPUT}' AND status != 'progress'),
    links AS (SELECT id, arrayJoin(event_ids) AS event_id FROM own_calls),
    unjudged_events AS (
        SELECT request_id, call_id FROM call_events
        WHERE event_id NOT IN (SELECT event_id FROM links)
            AND call_id NOT IN (
                SELECT call_id FROM own_calls WHERE length(event_ids) >= {MAX_EVENT_IDS})
            AND (type != '{topics.EXECUTION_END}'
                OR call_id NOT IN (SELECT call_id FROM own_calls))),
    joined AS (
        SELECT id, max(arguments_digest) AS digest, groupUniqArray(request_id) AS requests
        FROM links JOIN call_events USING event_id GROUP BY id),
    faults AS (
        SELECT call AS id, arraySort(groupUniqArray(kind)) AS anomalies,
            max(severity = 'critical' AND kind != 'unsupported_claim') AS has_critical_anomaly,
            max(reason = 'unverified') AS claimed_unverified
        FROM anomalies WHERE {IN_CONVERSATION} AND status = 'open' GROUP BY call),
    scoped_calls AS (
        SELECT *, call_id IN (SELECT call_id FROM unjudged_events) AS unjudged,
            claimed_unverified OR tool IN {{verified_tools:Array(String)}} AS needs_verification
        FROM own_calls LEFT JOIN joined USING id LEFT JOIN faults USING id
        WHERE has(arrayPushBack(requests, request_id), {_REQUEST}))
"""
_SIGNS = "state, effect, anomalies, has_critical_anomaly, unjudged, needs_verification"
_CALLS = f"""
    {_WITH} SELECT request_id, call_id, tool, attempts, requested_at, ended_at, {_SIGNS}
    FROM scoped_calls WHERE call_id = coalesce({{call:Nullable(String)}}, call_id)
    ORDER BY occurred_at, id LIMIT {{limit:UInt32}} OFFSET {{offset:UInt64}}
"""
_CALL_GROUPS = f"""
    {_WITH} SELECT count() AS calls, * FROM (
        SELECT tool, {_SIGNS},
            max({_WORKED}) OVER (PARTITION BY tool {_LATER}) AS tool_worked_later,
            max({_WORKED} AND digest != '') OVER (PARTITION BY tool, digest {_LATER})
                AS same_worked_later
        FROM scoped_calls)
    GROUP BY ALL
"""
_UNJUDGED = f"{_WITH} SELECT 1 FROM unjudged_events WHERE request_id = {_REQUEST} LIMIT 1"
# The latest turn, and the latest that was more than small talk.
# A sub-agent ends its part of it too, so only the first agent's end counts.
# Any fresh message waits a moment, for the claims that only the worker's own extractor finds.
_TURNS = f"""
    WITH turns AS (
        SELECT has(groupUniqArrayIf(agent, turn_ended), argMin(agent, (occurred_at, seq))) AS ended,
            max(turn_ended AND status NOT IN ('', 'completed', 'tool_calls')) AS stopped,
            max({_AGE_MS} < {{judging_ms:Int64}} AND text != ''
                AND event_id NOT IN (SELECT event_id FROM claims WHERE {_IN_SCOPE})) AS unjudged,
            min({_AGE_MS}) > {{silence_ms:Int64}} AS silent,
            max(type != '{topics.MODEL_OUTPUT}') OR stopped OR NOT ended AS matters,
            min(occurred_at) AS began
        FROM events WHERE {_IN_SCOPE} GROUP BY request_id)
    SELECT * FROM turns ORDER BY began DESC LIMIT 1 BY matters
"""
# A hole in `seq` may hide events of the requests on either side, unless the earlier had ended.
_HOLES = f"""
    SELECT arrayJoin([request_id, if(before.1 < 0 OR before.3, request_id, before.2)]) AS touched,
        max({_AGE_MS} > {{gap_ms:Int64}}) AS lost
    FROM (
        SELECT request_id, seq, received_at,
            lagInFrame((seq, request_id, turn_ended), 1, (toInt64(-1), '', false))
                OVER (PARTITION BY producer_id ORDER BY seq) AS before
        FROM events WHERE {IN_CONVERSATION})
    WHERE seq > before.1 + 1 GROUP BY touched
"""
_CLAIMS = f"""
    SELECT verdict, reason, count() AS claims FROM claims
    WHERE {_IN_SCOPE} AND NOT stopped GROUP BY ALL
"""
_ANOMALIES = f"""
    SELECT kind, count() AS anomalies FROM anomalies
    WHERE {_IN_SCOPE} AND status = 'open' GROUP BY kind
"""


class Summary(NamedTuple):
    reason: str
    calls: Counter[str]
    """By state."""
    claims: Counter[str]
    """By verdict."""
    anomalies: Counter[str]
    """The open ones, by kind."""


class Scope:
    """A conversation, or one request of it. `policy` is the worker's."""

    def __init__(
        self, client: Client, policy: Policy, conversation_id: str, request_id: str | None = None
    ) -> None:
        self._client = client
        self._policy = policy
        self._conversation_id = conversation_id
        self._request_id = request_id
        self._parameters = {
            "conversation": conversation_id,
            "request": request_id,
            "verified_tools": [
                tool for tool, rule in policy.tools.items() if rule.complete_on == "verification"
            ],
            "judging_ms": policy.batch_ms + _VERDICT_TRAVEL_MS,
            "silence_ms": policy.deadlines.execution,
            "gap_ms": policy.timing.gap,
        }

    def calls(self, *, call_id: str | None = None, offset: int = 0, limit: int) -> list[Row]:
        """Oldest first, each with its `reason`."""
        calls = self._select(_CALLS, call=call_id, offset=offset, limit=limit)
        for call in calls:
            is_lost = self._holes.get(call["request_id"])
            call["reason"] = "events_lost" if is_lost else reason_of_call(call)
        return calls

    def summary(self) -> Summary | None:
        """None if no event is stored."""
        # Rows arrive meanwhile. In this order, one that is missed can only delay a "done".
        if not (turns := self._select(_TURNS)):
            return None
        reasons = self._reasons_from_events(turns[0])
        if not turns[0]["matters"] and any(each["stopped"] or not each["ended"] for each in turns):
            reasons.append("stopped")
        if awaits_claims(self._client, self._policy, self._conversation_id, self._request_id):
            reasons.append("not_judged")
        calls, claims, anomalies = Counter[str](), Counter[str](), Counter[str]()
        for group in self._select(_CALL_GROUPS):
            calls[group["state"]] += group["calls"]
            reasons.append(reason_among_calls(group, self._policy))
        for group in self._select(_CLAIMS):
            claims[group["verdict"]] += group["claims"]
            reasons.append(reason_of_claim(group))
        for group in self._select(_ANOMALIES):
            anomalies[group["kind"]] += group["anomalies"]
        if "call_as_text" in anomalies:
            reasons.append("call_missing")
        if turns[0]["silent"] and "turn_open" in reasons and WAITING.isdisjoint(reasons):
            reasons[reasons.index("turn_open")] = "stopped"
        return Summary(first_of(reasons), calls, claims, anomalies)

    def _reasons_from_events(self, turn: Row) -> list[str | None]:
        holes = [
            lost for request, lost in self._holes.items() if self._request_id in (None, request)
        ]
        return [
            "events_lost" if any(holes) else None,
            "not_judged" if holes or turn["unjudged"] or self._select(_UNJUDGED) else None,
            None if turn["ended"] else "turn_open",
            "stopped" if turn["stopped"] else None,
        ]

    @cached_property
    def _holes(self) -> dict[str, bool]:
        """By request: whether the events are lost, or may still be on their way."""
        return {row["touched"]: row["lost"] for row in self._select(_HOLES)}

    def _select(self, query: str, **parameters: object) -> list[Row]:
        return select(self._client, query, **self._parameters, **parameters)
