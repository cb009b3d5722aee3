"""One page of a conversation: its turns, with each call, message and verdict in its place."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from math import ceil
from typing import NamedTuple

from clickhouse_connect.driver import Client

from callproof_connectors.queries.reading import IN_CONVERSATION, Row, select
from callproof_connectors.queries.steps import EXPIRED, Step, step_of
from callproof_schemas import topics

EVENTS_PER_PAGE = 300

_SHOWN = f"{IN_CONVERSATION} AND status != 'progress'"
_ORDER = "ORDER BY occurred_at, producer_id, seq, event_id"


def _cut(column: str, length: int) -> str:
    return f"leftUTF8({column}, {length}) || if(lengthUTF8({column}) > {length}, '…', '')"


# The inner query sorts a long conversation without reading its content.
_EVENTS = f"""
    SELECT event_id, type, request_id, agent, model, occurred_at, call_id, tool, status,
        error_category, error_code, tenant, release, prompt_version,
        {_cut("e.text", 20_000)} AS text,
        {_cut("e.user_request", 2000)} AS user_request,
        {_cut("e.arguments", 1000)} AS arguments,
        {_cut("e.result", 1000)} AS result,
        {_cut("e.error_message", 1000)} AS error_message,
        empty(e.details) AS expired,
        JSONExtractBool(e.details, 'text_withheld') AS withheld,
        if(type = '{topics.MODEL_OUTPUT}', '', e.details) AS details
    FROM events AS e
    WHERE {IN_CONVERSATION} AND event_id IN (
        SELECT event_id FROM events WHERE {_SHOWN} {_ORDER}
        LIMIT {EVENTS_PER_PAGE} OFFSET {{offset:UInt64}})
    {_ORDER}
"""
_CLAIMS = f"""
    SELECT event_id, span_start, span_end, text, verdict, reason, calls FROM claims
    WHERE {IN_CONVERSATION} AND event_id IN {{events:Array(String)}} ORDER BY span_start, id
"""
_CALLS = f"""
    SELECT id, tool, state, event_ids FROM calls
    WHERE {IN_CONVERSATION}
        AND (hasAny(event_ids, {{events:Array(String)}}) OR id IN {{calls:Array(String)}})
"""
_ANOMALIES = f"""
    SELECT kind, reason, severity, status, confirmed, layer, owner, summary, advice, call, claim,
        evidence
    FROM anomalies WHERE {IN_CONVERSATION} AND hasAny(evidence, {{events:Array(String)}})
    ORDER BY status, due_at, id LIMIT {10 * EVENTS_PER_PAGE}
"""
_PAGES_WITH_ANOMALIES = f"""
    SELECT DISTINCT intDiv(position - 1, {EVENTS_PER_PAGE}) + 1 AS page
    FROM (SELECT event_id, row_number() OVER ({_ORDER}) AS position FROM events WHERE {_SHOWN})
    WHERE event_id IN (
        SELECT evidence[1] FROM anomalies WHERE {IN_CONVERSATION} AND status = 'open')
    ORDER BY page DESC LIMIT 20
"""


@dataclass
class CallEntry:
    tool: str
    call_id: str
    record: Row | None
    """None until the worker has judged it."""
    steps: list[Step] = field(default_factory=list)
    anomalies: list[Row] = field(default_factory=list)

    @property
    def state(self) -> str:
        return str(self.record["state"]) if self.record else "not_judged"


@dataclass
class Claim:
    record: Row
    evidence: list[Row]
    """The call records that bear on it."""
    number: int
    """From 1 in each message."""


@dataclass
class Message:
    at: datetime
    agent: str
    text: str
    note: str | None
    """Why there is no text, or how the response broke off."""
    claims: list[Claim]
    anomalies: list[Row] = field(default_factory=list)

    def pieces(self) -> Iterator[tuple[str, Claim | None]]:
        """The whole text, cut where a claim begins or ends."""
        position = 0
        for claim in self.claims:
            start, end = max(position, claim.record["span_start"]), claim.record["span_end"]
            if marked := self.text[start:end]:
                yield self.text[position:start], None
                yield marked, claim
                position = end
        yield self.text[position:], None


@dataclass
class Turn:
    request_id: str
    at: datetime
    user_request: str = ""
    entries: list[CallEntry | Message] = field(default_factory=list)
    anomalies: list[Row] = field(default_factory=list)
    """Those that belong to no call or message."""


class Timeline(NamedTuple):
    conversation_id: str
    labels: dict[str, str]
    turns: list[Turn]
    page: int
    pages: int
    pages_with_anomalies: list[int]
    """The last few, and none if there is only one page."""


def read_timeline(client: Client, conversation_id: str, page: int = 1) -> Timeline | None:
    """None if no event is stored. A page past the end gives the last one."""

    def read(query: str, **parameters: object) -> list[Row]:
        return select(client, query, conversation=conversation_id, **parameters)

    [size] = read(f"SELECT count() AS events FROM events WHERE {_SHOWN}")
    if not (pages := ceil(size["events"] / EVENTS_PER_PAGE)):
        return None
    page = min(page, pages)
    events = read(_EVENTS, offset=(page - 1) * EVENTS_PER_PAGE)
    ids = [event["event_id"] for event in events]
    claims = read(_CLAIMS, events=ids)
    calls = read(_CALLS, events=ids, calls=list({c for claim in claims for c in claim["calls"]}))
    layout = _Layout(calls, claims)
    for event in events:
        layout.add_event(event)
    for anomaly in read(_ANOMALIES, events=ids):
        layout.add_anomaly(anomaly)
    troubled = sorted(row["page"] for row in read(_PAGES_WITH_ANOMALIES)) if pages > 1 else []
    return Timeline(
        conversation_id, _labels(events), [*layout.turns.values()], page, pages, troubled
    )


def _labels(events: list[Row]) -> dict[str, str]:
    found = {
        name: ", ".join(dict.fromkeys(event[name] for event in events if event[name]))
        for name in ("agent", "model", "release", "prompt_version", "tenant")
    }
    return {name: value for name, value in found.items() if value}


class _Layout:
    def __init__(self, calls: list[Row], claims: list[Row]) -> None:
        self.turns: dict[str, Turn] = {}
        self._call_of_event = {event: call for call in calls for event in call["event_ids"]}
        self._calls: dict[str, CallEntry] = {}
        self._latest_calls: dict[tuple[str, str, str], CallEntry] = {}
        self._holders: dict[str, Message | Turn] = {}
        self._claims: defaultdict[str, list[Claim]] = defaultdict(list)
        by_id = {call["id"]: call for call in calls}
        for claim in claims:
            of_message = self._claims[claim["event_id"]]
            evidence = [by_id[each] for each in claim["calls"] if each in by_id]
            of_message.append(Claim(claim, evidence, len(of_message) + 1))

    def add_event(self, event: Row) -> None:
        request_id = event["request_id"]
        turn = self.turns.setdefault(request_id, Turn(request_id, event["occurred_at"]))
        turn.user_request = turn.user_request or event["user_request"]
        self._holders[event["event_id"]] = turn
        if event["type"] != topics.MODEL_OUTPUT:
            self._call_for(event, turn).steps.append(step_of(event))
        elif message := self._message_for(event):
            turn.entries.append(message)
            self._holders[event["event_id"]] = message

    def add_anomaly(self, anomaly: Row) -> None:
        call = None if anomaly["claim"] else self._calls.get(anomaly["call"])
        holder = call or next(filter(None, map(self._holders.get, anomaly["evidence"])))
        holder.anomalies.append(anomaly)

    def _call_for(self, event: Row, turn: Turn) -> CallEntry:
        name = (turn.request_id, event["call_id"], event["tool"])
        record = self._call_of_event.get(event["event_id"])
        # An event that no record lists is not judged yet, or is past the cap on `event_ids`.
        call = self._calls.get(record["id"]) if record else self._latest_calls.get(name)
        if call is None:
            call = CallEntry(event["tool"], event["call_id"], record)
            turn.entries.append(call)
            if record:
                self._calls[record["id"]] = call
        self._latest_calls[name] = call
        return call

    def _message_for(self, event: Row) -> Message | None:
        claims = self._claims[event["event_id"]]
        note = None
        if event["status"] not in ("", "completed", "tool_calls"):
            note = f"(response ended: {event['status']})"
        elif event["withheld"]:
            note = "(text withheld)"
        elif event["expired"] and (claims or event["status"] == "completed"):
            note = EXPIRED
        if not (event["text"] or note or claims):
            return None
        return Message(event["occurred_at"], event["agent"], event["text"], note, claims)
