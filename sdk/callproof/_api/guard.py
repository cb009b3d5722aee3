"""Judges a draft answer before the user sees it, with the worker's engine and no broker."""

import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from callproof._api.handles import Turn
from callproof._core import ledgers, recorder, scope
from callproof._core.raw import RawEvent
from callproof._core.safety import never_raises
from callproof._core.state import ConversationState, TurnState, lock
from callproof_formats.masking import Masker
from callproof_schemas.records import AnomalyRecord, ClaimRecord, ModelOutput, Result

if TYPE_CHECKING:
    from callproof_streams.engine.claims import ClaimExtractor

MAX_EVENTS = 10_000

# Nothing leaves the process, and the model needs its own words back.
_UNMASKED = Masker(mode="off")


@dataclass(frozen=True, kw_only=True)
class GuardResult:
    claims: tuple[ClaimRecord, ...] = ()
    """Every claim in the draft, each with its `text`, `verdict` and `reason`."""
    findings: tuple[AnomalyRecord, ...] = ()
    """A promise with no call, or a call written as text."""
    checked: bool = True
    """False if a fault in Callproof kept the draft from being read at all."""
    saw_history: bool = True
    """False where another process may have handled earlier turns."""

    @property
    def unsupported(self) -> tuple[ClaimRecord, ...]:
        return tuple(claim for claim in self.claims if claim["verdict"] == "unsupported")

    @property
    def unchecked(self) -> tuple[ClaimRecord, ...]:
        return tuple(claim for claim in self.claims if claim["verdict"] == "not_checkable")

    @property
    def ok(self) -> bool:
        return self.checked and not self.unsupported and not self.findings

    @property
    def correction(self) -> str | None:
        """A message for the model, or None if nothing is known to be wrong."""
        from callproof_streams.engine.correction import correction_for

        return correction_for(self.unsupported, self.findings, saw_history=self.saw_history)


def guard(
    draft: str, *, turn: Turn | None = None, extractor: "ClaimExtractor | None" = None
) -> GuardResult:
    """Judges `draft` by what this process has seen. A draft that fails is recorded as stopped."""
    return _guard(draft, turn.state if turn else None, extractor) or GuardResult(checked=False)


@never_raises
def _guard(draft: str, turn: TurnState | None, extractor: "ClaimExtractor | None") -> GuardResult:
    place = scope.current_place()
    if (turn := turn or scope.turn_at(place)) is None:
        owner = place if isinstance(place, ConversationState) else recorder.new_conversation()
        turn = recorder.new_turn(owner, None, owner.agent)
        # With no turn and no conversation, its calls may be anywhere.
        turn.blind_spot = "unplaced_call" if not place and turn.ledger.runtime.open_turns else None
    ledger = turn.ledger
    made = ledger.judge or _Judge(turn)
    with lock:
        ledger.judge = ledger.judge or made
        judge: _Judge = ledger.judge
    saw_history = turn.conversation.is_new and not ledger.was_forgotten
    records = judge.judge(draft, turn, extractor, saw_history)
    result = GuardResult(
        claims=tuple([each for each in records if each["type"] == "claims"]),
        findings=tuple([each for each in records if each["type"] == "anomalies"]),
        saw_history=saw_history,
    )
    # Text that a wrapped client recorded as said cannot be taken back.
    if not result.ok and draft != turn.last_text:
        recorder.output(turn, {**_output(draft, turn), "stopped": True})
    return result


def _output(draft: str, turn: TurnState) -> ModelOutput:
    return {"type": "model-output", **turn.header, "text": draft, "finish": "completed"}


class _Judge:
    """An engine for one conversation. Agents that never ask for one never pay for it."""

    def __init__(self, turn: TurnState) -> None:
        from callproof_streams.engine import Engine
        from callproof_streams.engine.policy import load_policy

        path = turn.ledger.runtime.config.policy
        self._engine = Engine(load_policy(path) if path else None)
        self._event_count = 0
        self._lock = threading.Lock()

    def judge(
        self, draft: str, turn: TurnState, extractor: "ClaimExtractor | None", saw_history: bool
    ) -> list[Result]:
        from callproof._core.prepare import prepare

        ledger = turn.ledger
        output = _output(draft, turn)
        output["prompt"] = {"user_request": turn.user_request, "given": turn.given}
        with self._lock:
            with lock:
                events = ledgers.take_history(ledger)
                ledgers.stamp(ledger, output, ledger.producer_id, ledger.seq)
                unplaced = turn.unplaced_calls != ledger.runtime.unplaced_calls
                output["blind_spot"] = "unplaced_call" if unplaced else turn.blind_spot
                if ledger.was_forgotten:
                    output["blind_spot"] = output["blind_spot"] or "earlier_turns"
            self._event_count += len(events)
            if self._event_count > MAX_EVENTS:
                # The engine takes what it has lost for a gap, and accuses nobody.
                self._engine.forget(_UNMASKED.identifier(ledger.conversation_id))
                self._event_count, ledger.judged_bytes = len(events), 0
            for event in events:
                self._engine.add(prepare(event, _UNMASKED), output["occurred_at"] // 1000)
            said = cast(ModelOutput, prepare(RawEvent(output), _UNMASKED))
            return self._engine.review(said, extractor=extractor, saw_history=saw_history)
