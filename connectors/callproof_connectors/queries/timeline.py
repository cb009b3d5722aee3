"""One page of a conversation: its turns, with each call, message and verdict in its place."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import NamedTuple

from clickhouse_connect.driver import Client

from callproof_connectors.queries.outline import EVENTS_PER_PAGE, Entry, Heading, Outline
from callproof_connectors.queries.reading import IN_CONVERSATION, TRIAGED, Row, select
from callproof_connectors.queries.steps import EXPIRED, Step, step_of
from callproof_schemas import topics

_LINKED_PAGES = 20


def _cut(column: str, length: int) -> str:
    return f"leftUTF8({column}, {length}) || if(lengthUTF8({column}) > {length}, '…', '')"


_HEADINGS = f"""
    SELECT {", ".join(Heading._fields[:-1])}, toUnixTimestamp64Micro(occurred_at) FROM events
    WHERE {IN_CONVERSATION} AND status != 'progress'
    ORDER BY occurred_at, producer_id, seq, event_id
"""
_CALL_OF_EVENT = f"SELECT arrayJoin(event_ids), id FROM calls WHERE {IN_CONVERSATION}"
_PLACES = f"""
    SELECT id, status, call, claim, evidence, c.event_id AS event_id FROM anomalies
    LEFT JOIN (SELECT id AS claim, event_id FROM claims WHERE {IN_CONVERSATION}) AS c USING claim
    WHERE {IN_CONVERSATION} ORDER BY status, due_at, id
"""
_EVENTS = f"""
    SELECT event_id, type, agent, model, occurred_at, call_id, tool, status, stopped,
        error_category, error_code, tenant, subject, release, prompt_version,
        {_cut("e.text", 20_000)} AS text,
        {_cut("e.arguments", 1000)} AS arguments,
        {_cut("e.result", 1000)} AS result,
        {_cut("e.error_message", 1000)} AS error_message,
        empty(e.details) AS expired,
        JSONExtractBool(e.details, 'text_withheld') AS withheld,
        if(type = '{topics.MODEL_OUTPUT}', '', e.details) AS details
    FROM events AS e WHERE {IN_CONVERSATION} AND event_id IN {{ids:Array(String)}}
"""
_REQUESTS = f"""
    SELECT request_id, min(empty(details)) AS expired,
        argMinIf({_cut("user_request", 2000)}, (occurred_at, seq), user_request != '') AS asked
    FROM events WHERE {IN_CONVERSATION} AND request_id IN {{ids:Array(String)}} GROUP BY request_id
"""
_CLAIMS = f"""
    SELECT id, event_id, span_start, span_end, text, verdict, reason, expected, observed, calls
    FROM claims
    WHERE {IN_CONVERSATION} AND event_id IN {{ids:Array(String)}} ORDER BY span_start, id
"""
_CALLS = f"""
    SELECT id, tool, state, error_category FROM calls
    WHERE {IN_CONVERSATION} AND id IN {{ids:Array(String)}}
"""
_ANOMALIES = f"""
    SELECT * FROM anomalies {TRIAGED}
    WHERE {IN_CONVERSATION} AND id IN {{ids:Array(String)}} ORDER BY status, due_at, id
"""


@dataclass
class CallEntry:
    """What one call did in one turn."""

    tool: str
    call_id: str
    record: Row | None
    """None until the worker has judged it."""
    steps: list[Step]
    began_at: "Place | None"
    goes_on_at: "Place | None"
    """Its previous and its next entry, where it spans turns."""
    anomalies: list[Row] = field(default_factory=list)

    @property
    def state(self) -> str:
        return str(self.record["state"]) if self.record else "not_judged"


class Place(NamedTuple):
    page: int
    event_id: str


@dataclass
class Claim:
    record: Row
    evidence: list[Row]
    """The call records that bear on it, each with its `page`."""
    number: int
    """From 1 in each message."""
    is_marked: bool = False
    """Its words are in the text as shown, and not among those of an earlier claim."""


@dataclass
class Message:
    event_id: str
    at: datetime
    agent: str
    text: str
    note: str | None
    """Why there is no text, or how the response broke off."""
    stopped: bool
    claims: list[Claim]
    anomalies: list[Row] = field(default_factory=list)

    def __post_init__(self) -> None:
        for _, claim in self.pieces():
            if claim:
                claim.is_marked = True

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

    def claim_of(self, anomaly: Row) -> Claim | None:
        return next((each for each in self.claims if each.record["id"] == anomaly["claim"]), None)


@dataclass
class Turn:
    request_id: str
    at: datetime
    user_request: str
    note: str | None
    """Why there is no request."""
    is_continued: bool
    """It began on an earlier page."""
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


def read_timeline(
    client: Client, conversation_id: str, page: int = 1, *, holding: str | None = None
) -> Timeline | None:
    """None if no event is stored. A page past the end gives the last one.

    `holding` is the id of an anomaly, a call or an event. If it is stored, its page is given.
    """
    parameters = {"conversation": conversation_id}
    headings = [*map(Heading._make, client.query(_HEADINGS, parameters).result_rows)]
    if not headings:
        return None
    links = client.query(_CALL_OF_EVENT, parameters).result_rows
    outline = Outline(headings, {row[0]: row[1] for row in links})
    anomalies = select(client, _PLACES, **parameters)
    places = {anomaly["id"]: _place_of(anomaly, outline) for anomaly in anomalies}
    pages = len(outline.pages)
    target = holding and (places.get(holding) or _entry_of(holding, outline))
    page = target.page if target else min(page, pages)
    layout = _Layout(client, conversation_id, outline, outline.pages[page - 1])
    layout.add_anomalies({id_: entry for id_, entry in places.items() if entry.page == page})
    troubled = {places[each["id"]].page for each in anomalies if each["status"] == "open"}
    linked = sorted(troubled)[-_LINKED_PAGES:] if pages > 1 else []
    return Timeline(conversation_id, layout.labels(), [*layout.turns.values()], page, pages, linked)


def _entry_of(call_or_event: str, outline: Outline) -> Entry | None:
    entries = outline.entries_of_call.get(call_or_event)
    return entries[-1] if entries else outline.entry_of_event.get(call_or_event)


def _place_of(anomaly: Row, outline: Outline) -> Entry:
    """With its claim, or else its call. One whose events are not stored opens the conversation."""
    ids = [anomaly["event_id"] if anomaly["claim"] else anomaly["call"], *anomaly["evidence"]]
    return next(filter(None, (_entry_of(each, outline) for each in ids)), outline.pages[0][0])


class _Layout:
    def __init__(
        self, client: Client, conversation_id: str, outline: Outline, entries: list[Entry]
    ) -> None:
        self._select = partial(select, client, conversation=conversation_id)
        self._outline = outline
        ids = [event for entry in entries for event in entry.events]
        self._events = {row["event_id"]: row for row in self._read(_EVENTS, ids)}
        claims = self._read(_CLAIMS, ids)
        calls = [entry.call for entry in entries if entry.call]
        calls += [call for claim in claims for call in claim["calls"]]
        self._calls = {row["id"]: row for row in self._read(_CALLS, calls)}
        self._claims: defaultdict[str, list[Claim]] = defaultdict(list)
        for claim in claims:
            of_message = self._claims[claim["event_id"]]
            of_message.append(Claim(claim, self._evidence(claim), len(of_message) + 1))
        requests = self._read(_REQUESTS, [entry.request_id for entry in entries])
        self._requests = {row["request_id"]: row for row in requests}
        self.turns: dict[str, Turn] = {}
        self._holders: dict[str, CallEntry | Message | Turn] = {}
        for entry in entries:
            self._add(entry)

    def labels(self) -> dict[str, str]:
        found = {
            name: ", ".join(sorted({event[name] for event in self._events.values()} - {""}))
            for name in ("agent", "model", "release", "prompt_version", "tenant", "subject")
        }
        return {name: value for name, value in found.items() if value}

    def add_anomalies(self, places: dict[str, Entry]) -> None:
        for anomaly in self._read(_ANOMALIES, [*places][: 10 * EVENTS_PER_PAGE]):
            if holder := self._holders.get(places[anomaly["id"]].events[0]):
                holder.anomalies.append(anomaly)

    def _read(self, query: str, ids: list[str]) -> list[Row]:
        return self._select(query, ids=[*dict.fromkeys(ids)])

    def _evidence(self, claim: Row) -> list[Row]:
        return [
            self._calls[call] | {"page": entry.page}
            for call in claim["calls"]
            if call in self._calls and (entry := _entry_of(call, self._outline))
        ]

    def _add(self, entry: Entry) -> None:
        # An event may have expired or been erased since the outline was read.
        if not (events := [self._events[each] for each in entry.events if each in self._events]):
            return
        if (turn := self.turns.get(entry.request_id)) is None:
            turn = self.turns[entry.request_id] = self._turn(entry, events[0]["occurred_at"])
        shown = self._call(entry, entry.call, events) if entry.call else self._message(events[0])
        if shown:
            turn.entries.append(shown)
        self._holders[entry.events[0]] = shown or turn

    def _turn(self, first: Entry, at: datetime) -> Turn:
        request = self._requests.get(first.request_id) or {"asked": "", "expired": True}
        note = EXPIRED if request["expired"] else "(the user's words were not recorded)"
        is_continued = self._outline.turns[first.request_id][0] is not first
        asked = request["asked"]
        return Turn(first.request_id, at, asked, None if asked else note, is_continued)

    def _call(self, entry: Entry, call: str, events: list[Row]) -> CallEntry:
        record = self._calls.get(call)
        places = [Place(each.page, each.events[0]) for each in self._outline.entries_of_call[call]]
        own = places.index(Place(entry.page, entry.events[0]))
        return CallEntry(
            record["tool"] if record else events[0]["tool"],
            events[0]["call_id"],
            record,
            [step_of(event, record) for event in events],
            places[own - 1] if own else None,
            places[own + 1] if own + 1 < len(places) else None,
        )

    def _message(self, event: Row) -> Message | None:
        claims = self._claims[event["event_id"]]
        note = None
        if event["status"] not in ("", "completed", "tool_calls"):
            note = f"(response ended: {event['status']})"
        elif event["withheld"]:
            note = "(text withheld)"
        elif event["expired"] and (claims or event["stopped"] or event["status"] == "completed"):
            note = EXPIRED
        if not (event["text"] or note or claims):
            return None
        about = event["event_id"], event["occurred_at"], event["agent"]
        return Message(*about, event["text"], note, event["stopped"], claims)
