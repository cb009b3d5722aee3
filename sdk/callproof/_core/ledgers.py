"""Numbers a conversation's events, and keeps what a process remembers within its bounds."""

import os
import random
import time
import zlib

from callproof._core.raw import RawEvent
from callproof._core.state import CallState, Ledger, Runtime, lock
from callproof_formats.envelope import Envelope
from callproof_schemas.records import Event, Labels

MAX_CONVERSATIONS = 4096
MAX_REMEMBERED_BYTES = 32 * 1024 * 1024
MAX_HISTORY_BYTES = 8 * 1024 * 1024
MAX_CALLS = 512
MAX_CALL_BYTES = 4 * 1024 * 1024

EVENT_OVERHEAD_BYTES = 800

# Our own, which the agent cannot seed. `os.urandom` would give up the GIL on every call.
_random = random.Random()
os.register_at_fork(after_in_child=_random.seed)


def new_id() -> str:
    return f"{_random.getrandbits(96):024x}"


def unstamped(conversation_id: str, request_id: str, agent: str, labels: Labels | None) -> Envelope:
    """The blanks are filled in by `stamp` and `prepare`."""
    return {
        "conversation_id": conversation_id,
        "request_id": request_id,
        "agent": agent,
        "labels": labels,
        "occurred_at": 0,
        "producer_id": "",
        "seq": 0,
        "event_id": "",
    }


def ledger_for(runtime: Runtime, conversation_id: str) -> Ledger:
    with lock:
        if (ledger := runtime.ledgers.get(conversation_id)) is None:
            ledger = Ledger(conversation_id, runtime)
            ledger.was_forgotten = hash(conversation_id) in runtime.forgotten
            become_producer(ledger, runtime)
        return ledger


def become_producer(ledger: Ledger, runtime: Runtime) -> None:
    """After a fork or `configure`, it is a new producer that has announced nothing."""
    ledger.runtime, ledger.producer_id = runtime, new_id()
    ledger.seq = ledger.private_seq = ledger.charged_bytes = 0
    ledger.announced, ledger.has_marked_loss = {}, False
    share = zlib.crc32(ledger.conversation_id.encode(errors="replace")) / 2**32
    ledger.is_sampled = share < runtime.config.sample_rate
    _charge(ledger)


def is_news(ledger: Ledger, topic: object, version: object = True) -> bool:
    """True the first time, and whenever `version` changes."""
    known = ledger.announced.get(topic)
    ledger.announced[topic] = version
    return known != version


def number(ledger: Ledger, raw: RawEvent, size: int) -> None:
    """Makes it the producer's next event. Call it with `lock` held."""
    stamp(ledger, raw.event, ledger.producer_id, ledger.seq)
    ledger.seq += 1
    _remember(ledger, raw, size)


def number_privately(ledger: Ledger, raw: RawEvent, content_size: int = 0) -> None:
    """For the guard alone: another process has published this already."""
    with lock:
        stamp(ledger, raw.event, f"{ledger.producer_id}-past", ledger.private_seq)
        ledger.private_seq += 1
        _remember(ledger, raw, content_size + EVENT_OVERHEAD_BYTES)


def marker_after(ledger: Ledger, lost: Event) -> RawEvent:
    """An event that says nothing. A loss shows only as a hole before some later event."""
    header = unstamped(lost["conversation_id"], lost["request_id"], lost["agent"], lost["labels"])
    marker = RawEvent({"type": "model-output", **header})
    with lock:
        number(ledger, marker, EVENT_OVERHEAD_BYTES)
    return marker


def stamp(ledger: Ledger, event: Event, producer_id: str, seq: int) -> None:
    if (now := time.time_ns() // 1000) > ledger.occurred_at:
        ledger.occurred_at = now
    event["occurred_at"] = ledger.occurred_at
    event["producer_id"] = producer_id
    event["seq"] = seq


def take_history(ledger: Ledger) -> list[RawEvent]:
    """What the guard keeps of them still counts."""
    with lock:
        events = [event for event, _ in ledger.history]
        ledger.judged_bytes += sum([min(size, 32 * 1024) for _, size in ledger.history])
        ledger.history.clear()
        ledger.history_bytes = 0
    return events


def open_call(call: CallState) -> None:
    calls = call.turn.ledger.open_calls.setdefault(call.tool, [])
    if call not in calls:
        calls.append(call)
        del calls[:-MAX_CALLS]


def close_call(call: CallState) -> None:
    if call in (calls := call.turn.ledger.open_calls.get(call.tool, [])):
        calls.remove(call)


def keep_call(call: CallState, more_bytes: int) -> None:
    """Counts what it has come to hold, and lets the oldest calls go. Call it with `lock` held."""
    ledger = call.turn.ledger
    if not call.size:
        ledger.calls.append(call)
    call.size += more_bytes
    ledger.call_bytes += more_bytes
    while len(ledger.calls) > MAX_CALLS or (ledger.call_bytes > MAX_CALL_BYTES and ledger.calls):
        _let_go(ledger.calls.popleft())


def _let_go(call: CallState) -> None:
    """One that is yet to run stays known by its id. It and its attempt refer to each other."""
    turn = call.turn
    turn.ledger.call_bytes -= call.size
    call.size = 0
    if call.attempt and call.attempt.outcome:
        turn.ran.pop(call.ran_as, None)
        call.arguments = call.attempt.arguments = None
    elif call.response_id and not call.attempt:
        call.arguments = None


def _remember(ledger: Ledger, raw: RawEvent, size: int) -> None:
    ledger.history.append((raw, size))
    ledger.history_bytes += size
    while ledger.history_bytes > MAX_HISTORY_BYTES:
        ledger.history_bytes -= ledger.history.popleft()[1]
    _charge(ledger)


def _charge(ledger: Ledger) -> None:
    runtime, ledgers = ledger.runtime, ledger.runtime.ledgers
    if ledgers.setdefault(ledger.conversation_id, ledger) is not ledger:
        return
    ledgers.move_to_end(ledger.conversation_id)
    held = ledger.history_bytes + ledger.call_bytes + ledger.judged_bytes
    runtime.remembered_bytes += held - ledger.charged_bytes
    ledger.charged_bytes = held
    while len(ledgers) > MAX_CONVERSATIONS or runtime.remembered_bytes > MAX_REMEMBERED_BYTES:
        _forget(ledgers.popitem(last=False)[1])


def _forget(ledger: Ledger) -> None:
    """Its parts refer to each other, so they would stay until the next full collection."""
    ledger.runtime.remembered_bytes -= ledger.charged_bytes
    ledger.runtime.forgotten[hash(ledger.conversation_id)] = None
    while ledger.calls:
        _let_go(ledger.calls.popleft())
    ledger.history.clear()
    ledger.judge, ledger.was_forgotten = None, True
    ledger.charged_bytes = ledger.history_bytes = ledger.call_bytes = ledger.judged_bytes = 0
