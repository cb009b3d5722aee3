"""Makes a statement from a verb and nouns that another language has mapped to concepts."""

from collections.abc import Sequence

from callproof_streams.engine.claims.concepts import ACTION_NOUNS, KINDS, VERBS, action_of
from callproof_streams.engine.claims.model import Statement, Voice
from callproof_streams.engine.claims.read.prose import identifiers_in

# To carry out a refund is to refund.
_LIGHT = frozenset(("do", "make", "create", "register", "apply", "issue", "start", "submit"))
_PROCEDURES = frozenset(("request", "process"))
_IDLE = frozenset(("mistake", "search", "summary", "calculation", "question", "analysis"))


def statement_of(
    span: tuple[int, int],
    written: str,
    action: str,
    stem: str,
    nouns: Sequence[str],
    voice: Voice,
    count: int | None,
    *,
    recap: bool,
) -> Statement | None:
    """`nouns` has the main one last. None where it tells of no action."""
    begun = "start" in VERBS.get(action, ()) or action in ("send", "forward") or "request" in nouns
    named = [noun for noun in nouns if noun not in _PROCEDURES] or [*nouns]
    if action in _LIGHT and named:
        if named[-1] in ACTION_NOUNS:
            action, stem = ACTION_NOUNS[named[-1]][0], ""
        elif named[-1] in _IDLE and action in ("do", "make"):
            return None
    if action == "forward" and "<email>" not in KINDS.get(named[-1] if named else "", ()):
        action = "transfer"
    # A word that the tools' English names cannot hold would only make a fitting call look wrong.
    is_known = all(noun in KINDS or noun in ACTION_NOUNS for noun in named[-1:])
    objects = named if is_known or action_of(action).authoring or action == "do" else []
    ids = identifiers_in(written)
    return Statement(
        *span, action, tuple(objects), ids, count, voice, begun=begun, recap=recap, stem=stem
    )
