"""The state of a call, a request or a conversation, as the engine published it."""

from collections import Counter
from functools import cached_property
from typing import NamedTuple

from clickhouse_connect.driver import Client

from callproof_connectors.queries.older_turns import older_turns
from callproof_connectors.queries.reading import IN_CONVERSATION, IN_SCOPE, REQUEST, Row, select
from callproof_streams.engine.completion import first_of, reason_of_call, reason_of_conversation
from callproof_streams.engine.policy import Policy

# The sink stores an event at once, and the turn that rests on it seconds later.
_UNJUDGED = f"""
    SELECT DISTINCT request_id, call_id, empty(judged) AS has_no_turn FROM events
    LEFT JOIN (SELECT request_id, judged FROM turns WHERE {IN_CONVERSATION}) AS t USING request_id
    WHERE {IN_CONVERSATION} AND (NOT mapContains(judged, producer_id) OR seq > judged[producer_id])
"""
_TURNS = f"""
    SELECT request_id, reason, lasting FROM turns WHERE {IN_CONVERSATION} ORDER BY occurred_at, id
"""
_CALLS_IN_SCOPE = f"""
    {IN_CONVERSATION} AND (request_id = {REQUEST} OR id IN (
        SELECT id FROM calls ARRAY JOIN event_ids AS event_id WHERE {IN_CONVERSATION}
            AND event_id IN (SELECT event_id FROM events WHERE {IN_SCOPE} AND call_id != '')))
"""
_CALLS = f"""
    SELECT request_id, call_id, tool, attempts, requested_at, ended_at, state, effect, anomalies,
        has_critical, in_doubt, claimed_unverified
    FROM calls LEFT JOIN (
        SELECT call AS id, arraySort(groupUniqArray(kind)) AS anomalies,
            max(severity = 'critical' AND kind != 'unsupported_claim') AS has_critical,
            max(reason = 'unverified') AS claimed_unverified
        FROM anomalies WHERE {IN_CONVERSATION} AND status = 'open' GROUP BY call) AS faults USING id
    WHERE {_CALLS_IN_SCOPE} AND call_id = coalesce({{call:Nullable(String)}}, call_id)
    ORDER BY occurred_at, id LIMIT {{limit:UInt32}} OFFSET {{offset:UInt64}}
"""
_COUNTS = f"""
    SELECT 'calls' AS what, state AS name, count() AS n FROM calls
    WHERE {_CALLS_IN_SCOPE} GROUP BY name
    UNION ALL SELECT 'claims', verdict, count() FROM claims
    WHERE {IN_SCOPE} AND NOT stopped GROUP BY verdict
    UNION ALL SELECT 'anomalies', kind, count() FROM anomalies
    WHERE {IN_SCOPE} AND status = 'open' GROUP BY kind
"""
_CALL_IDS = f"SELECT DISTINCT call_id FROM events WHERE {IN_SCOPE}"


class Summary(NamedTuple):
    reason: str
    calls: Counter[str]
    """By state."""
    claims: Counter[str]
    """By verdict."""
    anomalies: Counter[str]
    """The open ones, by kind."""


class _Judged(NamedTuple):
    turns: dict[str, Row]
    """By request, oldest first."""
    unjudged: list[Row]
    """The request and the call of events that no turn rests on yet."""


class Scope:
    """A conversation, or one request of it. `policy` is the worker's."""

    def __init__(
        self, client: Client, policy: Policy, conversation_id: str, request_id: str | None = None
    ) -> None:
        self._client = client
        self._policy = policy
        self._conversation_id = conversation_id
        self._request_id = request_id

    def exists(self) -> bool:
        return bool(self._call_ids)

    def calls(self, *, call_id: str | None = None, offset: int = 0, limit: int) -> list[Row]:
        """Oldest first, each with its `reason`."""
        turns, unjudged = self._judged
        unjudged_ids = {each["call_id"] for each in unjudged}
        calls = self._select(_CALLS, call=call_id, offset=offset, limit=limit)
        for call in calls:
            if turns.get(call["request_id"], {}).get("reason") == "events_lost":
                call["reason"] = "events_lost"
            elif call["call_id"] in unjudged_ids:
                call["reason"] = "not_judged"
            else:
                call["reason"] = reason_of_call(
                    call["state"],
                    call["anomalies"],
                    has_critical=call["has_critical"],
                    is_in_doubt=call["in_doubt"],
                    needs_verification=call["claimed_unverified"]
                    or self._policy.rule(call["tool"]).complete_on == "verification",
                )
        return calls

    def summary(self) -> Summary | None:
        """None if no event is stored."""
        if not self.exists():
            return None
        counts = {what: Counter[str]() for what in Summary._fields[1:]}
        reason = self._reason()
        for group in self._select(_COUNTS):
            counts[group["what"]][group["name"]] = group["n"]
        return Summary(reason, **counts)

    def _reason(self) -> str:
        turns, unjudged = self._judged
        if self._request_id is None:
            reasons = [reason_of_conversation((t["reason"], t["lasting"]) for t in turns.values())]
        else:
            reasons = [turns[self._request_id]["reason"]] if self._request_id in turns else []
            # A later request may hold the approval, the end or the read-back of its call.
            ids = self._call_ids - {""}
            unjudged = [
                each
                for each in unjudged
                if each["request_id"] == self._request_id or each["call_id"] in ids
            ]
        return first_of([*reasons, "not_judged"] if unjudged else reasons)

    @cached_property
    def _call_ids(self) -> set[str]:
        return {row["call_id"] for row in self._select(_CALL_IDS)}

    @cached_property
    def _judged(self) -> _Judged:
        # Rows arrive meanwhile. In this order, one that is missed can only delay a "done".
        unjudged = self._select(_UNJUDGED)
        turns = self._select(_TURNS)
        if unknown := {each["request_id"] for each in unjudged if each["has_no_turn"]}:
            older = older_turns(self._client, self._policy, self._conversation_id, unknown)
            unjudged = [each for each in unjudged if each["request_id"] not in older]
            turns = [*older.values(), *turns]
        return _Judged({each["request_id"]: each for each in turns}, unjudged)

    def _select(self, query: str, **parameters: object) -> list[Row]:
        scope = {"conversation": self._conversation_id, "request": self._request_id}
        return select(self._client, query, **scope, **parameters)
