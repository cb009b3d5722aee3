"""Judges a draft answer before the user sees it, with the worker's engine and no broker."""

import threading
from dataclasses import dataclass
from typing import cast

from callproof._core.ledgers import Ledger
from callproof._core.process import lock
from callproof._core.raw import RawEvent
from callproof._core.safety import never_raises
from callproof._core.scope import current_turn, scope
from callproof._turn import Conversation, Turn, conversation
from callproof_formats.masking import Masker
from callproof_schemas.records import ClaimRecord, ModelOutput

MAX_EVENTS = 10_000

# Nothing leaves the process, and the model needs its own words back.
_UNMASKED = Masker(mode="off")


@dataclass(frozen=True, kw_only=True)
class GuardResult:
    claims: tuple[ClaimRecord, ...] = ()
    """Every claim in the draft, each with its `text`, `verdict` and `reason`."""

    @property
    def unsupported(self) -> tuple[ClaimRecord, ...]:
        return tuple(claim for claim in self.claims if claim["verdict"] == "unsupported")

    @property
    def ok(self) -> bool:
        return not self.unsupported

    @property
    def correction(self) -> str | None:
        """A message for the model, or None if the draft is fine."""
        if self.ok:
            return None
        return "\n".join(
            [
                "Your draft says things that the tool results do not show:",
                *(f'- "{claim["text"]}": {_why(claim)}.' for claim in self.unsupported),
                "Do the work if it can safely be done, or tell the user what really happened.",
            ]
        )


def _why(claim: ClaimRecord) -> str | None:
    from callproof_streams.engine.kinds import CLAIM_REASONS

    diagnosis = CLAIM_REASONS.get(claim["reason"] or "")
    return diagnosis.because if diagnosis else claim["reason"]


def guard(draft: str, *, turn: Turn | None = None) -> GuardResult:
    """Judges `draft` by what this process has seen of the conversation. Publishes nothing."""
    turn = turn or current_turn()
    if turn is None:
        inside = scope.get()
        turn = (inside if isinstance(inside, Conversation) else conversation()).turn()
    return GuardResult(claims=tuple(_judge(draft, turn) or ()))


@never_raises
def _judge(draft: str, turn: Turn) -> list[ClaimRecord]:
    ledger = turn._ledger
    judge = ledger.judge or Judge(ledger)
    with lock:
        judge = ledger.judge = ledger.judge or judge
    return judge.judge(draft, turn)


class Judge:
    """An engine for one conversation. Agents that never ask for one never pay for it."""

    def __init__(self, ledger: Ledger) -> None:
        from callproof_streams.engine import Engine
        from callproof_streams.engine.policy import load_policy

        path = ledger.runtime.config.policy
        self._engine = Engine(load_policy(path) if path else None)
        self._event_count = 0
        self._lock = threading.Lock()

    def judge(self, draft: str, turn: Turn) -> list[ClaimRecord]:
        from callproof._core.prepare import prepare

        ledger = turn._ledger
        with self._lock:
            with lock:
                events = ledger.take_history()
                output: ModelOutput = {
                    "type": "model-output",
                    **turn._header,
                    "text": draft,
                    "finish": "completed",
                    "prompt": {"user_request": turn._user_request},
                }
                ledger.stamp(output, ledger.producer_id, ledger.seq)
            self._event_count += len(events)
            if self._event_count > MAX_EVENTS:
                # The engine takes what it has lost for a gap, and accuses nobody.
                self._engine.forget(_UNMASKED.identifier(ledger.conversation_id))
                self._event_count = len(events)
            for event in events:
                self._engine.add(prepare(event, _UNMASKED), output["occurred_at"] // 1000)
            return self._engine.judge(cast(ModelOutput, prepare(RawEvent(output), _UNMASKED)))
