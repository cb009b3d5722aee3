"""Where each event of a conversation is drawn: in which turn, entry and page. No I/O.

A page breaks between turns. Only a turn that is longer than a page is split, between its entries.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from callproof_schemas import topics

EVENTS_PER_PAGE = 300

# A user's words are recorded with the model's next output, and so after a call that they released.
_RELEASED_WITHIN_MICROS = 120_000_000
_WAITS = frozenset({"approval_required", "accepted"})


class Heading(NamedTuple):
    """What places an event, without its content."""

    event_id: str
    type: str
    request_id: str
    call_id: str
    tool: str
    status: str
    producer_id: str
    turn_ended: bool
    at_micros: int


@dataclass(slots=True)
class Entry:
    """One model output, or the events that one call has in one turn."""

    request_id: str
    call: str | None
    """The id of the call's record, or a stand-in until it has one."""
    events: list[str] = field(default_factory=list)
    page: int = 0


class Outline:
    def __init__(self, headings: Sequence[Heading], call_of_event: Mapping[str, str]) -> None:
        """`headings` are in the order of time."""
        calls = [*_calls(headings, call_of_event)]
        turns: dict[str, list[Entry]] = {each.request_id: [] for each in headings}
        open_entries: dict[tuple[str, str | None], Entry] = {}
        self.entry_of_event: dict[str, Entry] = {}
        self.entries_of_call: dict[str, list[Entry]] = {}
        for heading, call, turn in zip(headings, calls, _turns(headings, calls), strict=True):
            entry = open_entries.get((turn, call)) if call else None
            if entry is None or len(entry.events) == EVENTS_PER_PAGE:
                entry = open_entries[turn, call] = Entry(turn, call)
                turns[turn].append(entry)
                if call:
                    self.entries_of_call.setdefault(call, []).append(entry)
            entry.events.append(heading.event_id)
            self.entry_of_event[heading.event_id] = entry
        self.turns = turns
        self.pages = _paginate(turns.values())


def _calls(headings: Iterable[Heading], call_of_event: Mapping[str, str]) -> Iterator[str | None]:
    latest: dict[tuple[str, str, str], str] = {}
    for each in headings:
        if each.type == topics.MODEL_OUTPUT:
            yield None
            continue
        name = (each.request_id, each.call_id, each.tool)
        # An event that no record lists is not judged yet, or is past the cap on `event_ids`.
        latest[name] = call_of_event.get(each.event_id) or latest.get(name) or each.event_id
        yield latest[name]


def _turns(headings: Sequence[Heading], calls: Sequence[str | None]) -> list[str]:
    """Each event's own, except that a call which outlives its turn goes on in a later one."""
    firsts: dict[str, int] = {}
    ends: dict[str, int] = {}
    waiting: set[str | None] = set()
    for place, each in enumerate(headings):
        firsts.setdefault(each.request_id, place)
        if each.turn_ended:
            ends[each.request_id] = place
        if each.status in _WAITS:
            waiting.add(calls[place])
    starts = [*firsts.values()]
    turns = [each.request_id for each in headings]
    released: set[tuple[str | None, int]] = set()
    # Backwards, so that a long execution follows its end.
    for place in reversed(range(len(headings))):
        event, call = headings[place], calls[place]
        end = ends.get(event.request_id, place)
        # Another process's event may seem late only by its clock.
        is_late = place > end and (
            call in waiting or event.producer_id == headings[end].producer_id
        )
        if not (call and is_late):
            continue
        following = bisect_right(starts, place)
        current = headings[starts[following - 1]].request_id
        if following < len(starts) and ends.get(current, place) < place:
            first = headings[starts[following]]
            if first.at_micros - event.at_micros <= _RELEASED_WITHIN_MICROS:
                released.add((call, following))
            if (call, following) in released:
                current = first.request_id
        turns[place] = current
    return turns


def _paginate(turns: Iterable[list[Entry]]) -> list[list[Entry]]:
    pages: list[list[Entry]] = []
    room = 0
    for entries in turns:
        size = sum(len(entry.events) for entry in entries)
        if room < size <= EVENTS_PER_PAGE:
            room = 0
        for entry in entries:
            if room < len(entry.events):
                pages.append([])
                room = EVENTS_PER_PAGE
            pages[-1].append(entry)
            entry.page = len(pages)
            room -= len(entry.events)
    return pages
