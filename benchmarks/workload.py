"""Seeded support-agent conversations, for benchmarks and fault runs.

Each turn reads a record or two, half the turns then write, and every turn ends in an answer of a
few sentences. Half the calls are streamed. Each fault shows by the end of its turn, so the final
verdicts depend on no deadline.
"""

import json
import time
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from random import Random
from typing import Any

from callproof_schemas import topics
from callproof_schemas.records import Event

_READS = ("get_customer", "search_orders", "get_order", "list_tickets")
_WRITES = {
    "create_ticket": "I've created ticket {id} for the support team.",
    "refund_order": "Your refund has been issued, and its reference is {id}.",
    "send_email": "I sent the confirmation email.",
    "update_address": "Your delivery address has been updated.",
}
_FAULTS = ("orphaned", "failed_yet_claimed", "cut_off", "masked", "ran_twice")
_QUESTIONS = (
    "Hi, my order still hasn't arrived and the tracking page has not moved for a week.",
    "I was charged twice for the same basket. Can you sort that out, please?",
    "We moved house last month. Could you make sure the next parcel goes to the new place?",
    "The kettle arrived with a cracked lid. What are my options?",
)
_SENTENCES = (
    "Thanks for your patience while I looked into this.",
    "Your order left the warehouse on Tuesday and is with the carrier now.",
    "The total was $84.20, which includes $6.95 for shipping.",
    "Refunds usually take three to five business days to show on a statement.",
    "Would you like me to arrange a replacement, or do you prefer store credit?",
    "I can also change the delivery address if the parcel has not been picked up yet.",
    "Here is what I found:\n\n- **Status:** in transit\n- **Carrier:** ground\n- **Items:** 3",
    "If anything else comes up, just let me know and I will take a look.",
)
_PRODUCTS = ("kettle", "desk lamp", "backpack", "water bottle", "keyboard", "rain jacket")
_SCHEMA = json.dumps(
    {
        "type": "object",
        "properties": {name: {"type": "string"} for name in ("customer_id", "order_id", "note")},
        "required": ["customer_id"],
    }
)
_OFFERED = [
    {
        "name": name,
        "schema_version": "1",
        "definition": {"description": name.replace("_", " ").capitalize(), "input_schema": _SCHEMA},
    }
    for name in (*_READS, *_WRITES)
]


def conversations(
    count: int,
    *,
    seed: int = 0,
    turns: int = 4,
    fault_rate: float = 0.02,
    start_micros: int | None = None,
) -> Iterator[list[Event]]:
    """The events of each conversation, in order. A turn has 2 calls and 11 events on average."""
    start_micros = time.time_ns() // 1000 if start_micros is None else start_micros
    for number in range(count):
        author = _Author(Random(f"{seed}/{number}"), f"s{seed}-c{number}", fault_rate, start_micros)
        for turn in range(turns):
            author.turn(turn)
        yield author.events


def interleaved(each: Iterable[list[Event]], concurrent: int = 200) -> Iterator[Event]:
    """One stream, in which that many conversations take turns to send an event."""
    waiting = iter(each)
    active: list[Iterator[Event]] = []
    while True:
        while len(active) < concurrent and (events := next(waiting, None)):
            active.append(iter(events))
        if not active:
            return
        still_active = []
        for events_left in active:
            if event := next(events_left, None):
                yield event
                still_active.append(events_left)
        active = still_active


def _digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=16).hexdigest()


class _Author:
    def __init__(self, random: Random, conversation_id: str, fault_rate: float, micros: int):
        self.events: list[Event] = []
        self._random = random
        self._fault_rate = fault_rate
        self._micros = micros
        self._envelope = {
            "conversation_id": conversation_id,
            "agent": "support",
            "producer_id": self._id(16),
            "labels": {"tenant": f"shop-{random.randrange(20)}", "release": "2.4.1"},
        }
        self._prompt: Event | None = None
        self._shown: list[Event] = []

    def turn(self, number: int) -> None:
        random = self._random
        self._envelope["request_id"] = self._id(16)
        self._prompt = {
            "user_request": random.choice(_QUESTIONS),
            "tools": None if number else _OFFERED,
        }
        for _ in range(random.randint(1, 2)):
            self._call(random.choice(_READS), self._order())
        sentences = random.sample(_SENTENCES, random.randint(3, 5))
        if random.random() < 0.5:
            tool, record_id = random.choice(list(_WRITES)), f"R-{random.randrange(10**6)}"
            self._call(tool, {"id": record_id, "status": "ok", "order": self._order()["order_id"]})
            sentences.insert(1, _WRITES[tool].format(id=record_id))
        self._output(self._id(24), "completed", text=" ".join(sentences), turn_ended=True)

    def _call(self, tool: str, returned: dict[str, Any]) -> None:
        random = self._random
        fault = random.choice(_FAULTS) if random.random() < self._fault_rate else None
        call = {"call_id": f"call_{self._id(24)}", "tool": tool}
        response_id = self._id(24)
        arguments = json.dumps(
            {
                "customer_id": f"cus_{self._id(10)}",
                "order_id": f"ORD-{random.randrange(10**7)}",
                "note": random.choice(_QUESTIONS)[: random.randint(0, 60)],
            }
        )
        digest = _digest(arguments)
        if fault == "cut_off" or random.random() < 0.5:
            self._event(topics.TOOL_REQUEST, **call, phase="opened", response_id=response_id)
        if fault == "cut_off":
            self._output(response_id, "length")
            return
        self._event(
            topics.TOOL_REQUEST,
            **call,
            phase="arguments_done",
            response_id=response_id,
            arguments=arguments,
            arguments_digest=digest,
            syntax_valid=True,
            schema_valid=True,
        )
        self._output(response_id, "tool_calls")
        if fault == "orphaned":
            return
        failed = fault in ("failed_yet_claimed", "masked")
        result = "Error: the order is locked" if failed else json.dumps(returned)
        for _ in range(2 if fault == "ran_twice" else 1):
            execution = call | {"execution_id": self._id(16)}
            self._event(topics.EXECUTION_START, **execution, arguments_digest=digest)
            self._event(
                topics.EXECUTION_END,
                **execution,
                outcome="failed" if fault == "failed_yet_claimed" else "succeeded",
                result=result,
                result_digest=_digest(result),
                error={"category": "resource_state"} if fault == "failed_yet_claimed" else None,
                detail={"tool_error": True} if fault == "masked" else None,
            )
        if tool == "refund_order" and not failed:
            checks = [{"name": "status", "passed": True, "expected": "ok", "observed": "ok"}]
            self._event(topics.VERIFICATION, **call, outcome="passed", checks=checks)
        self._shown.append(call | {"result_digest": _digest(result), "excerpt": result[:120]})

    def _order(self) -> dict[str, Any]:
        random = self._random
        return {
            "order_id": f"ORD-{random.randrange(10**7)}",
            "status": random.choice(("shipped", "delivered", "packed")),
            "placed_at": f"2026-{random.randint(1, 12):02}-{random.randint(1, 28):02}",
            "address": {"street": f"{random.randint(1, 200)} Mill Lane", "city": "Leeds"},
            "items": [
                {
                    "sku": self._id(8),
                    "name": random.choice(_PRODUCTS),
                    "quantity": random.randint(1, 3),
                    "price": random.randint(500, 9000) / 100,
                }
                for _ in range(random.randint(1, 10))
            ],
        }

    def _output(self, response_id: str, finish: str, **fields: Any) -> None:
        self._event(
            topics.MODEL_OUTPUT,
            model="model-large",
            response_id=response_id,
            finish=finish,
            prompt=self._prompt,
            shown=self._shown,
            **fields,
        )
        self._prompt, self._shown = None, []

    def _event(self, topic: str, **fields: Any) -> None:
        self._micros += self._random.randint(100, 2000)
        numbered = {"event_id": self._id(32), "occurred_at": self._micros, "seq": len(self.events)}
        self.events.append({"type": topic} | self._envelope | numbered | fields)

    def _id(self, chars: int) -> str:
        return f"{self._random.getrandbits(4 * chars):0{chars}x}"
