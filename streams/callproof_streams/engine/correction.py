"""What to tell a model whose draft is wrong."""

from collections.abc import Sequence

from callproof_schemas.records import AnomalyRecord, ClaimRecord
from callproof_streams.engine.detectors.answers import comparison
from callproof_streams.engine.kinds import CLAIM_REASONS

_NEEDS_WORK = frozenset(("no_call", "call_failed", "incomplete", "no_lookup", "stale_evidence"))


def correction_for(
    claims: Sequence[ClaimRecord], findings: Sequence[AnomalyRecord], *, saw_history: bool
) -> str | None:
    """Where earlier turns may be unseen it never asks for the work, which could then run twice."""
    if not claims and not findings:
        return None
    if not findings and not any(claim["reason"] in _NEEDS_WORK for claim in claims):
        advice = "Tell the user what the tool results really show."
    elif saw_history:
        advice = "Do the work if it can safely be done, or tell the user what really happened."
    else:
        advice = (
            "Check what has really been done, and repeat nothing that has. Finish what is missing "
            "if that is safe, or tell the user what really happened."
        )
    return "\n".join(
        [
            "Your draft says things that the tool results do not show:",
            *(
                f'- "{claim["text"]}": {CLAIM_REASONS[claim["reason"] or ""].because}'
                f"{comparison(claim)}."
                for claim in claims
            ),
            *(f"- {finding['summary']}" for finding in findings),
            advice,
        ]
    )
