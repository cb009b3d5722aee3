"""English ways to say that something was done without the past form of its verb."""

from collections.abc import Callable

from callproof_streams.engine.claims.concepts import (
    ACTION_NOUNS,
    KINDS,
    PAST,
    VERBS,
    singular,
    words,
)
from callproof_streams.engine.claims.model import Voice
from callproof_streams.engine.claims.read.en.classes import (
    ADVERBS,
    CLASSES,
)
from callproof_streams.engine.claims.read.en.clauses import NEGATIONS, PAUSES, Clauses, Verb

SELF = words("i we")
HAVE = words("have has 've 's")
MODALS = CLASSES["modals"]
BE: dict[str, Voice] = {
    "was": "past",
    "were": "past",
    "is": "state",
    "are": "state",
    "'s": "state",
    "'re": "state",
}
_PRESENT = words("is are 's 're")
_OUTCOMES = {"live": "deploy", "complete": "do", "successful": "do", "succeeded": "do"}


def _said_of_self(clauses: Clauses, at: int) -> bool:
    left = clauses.before(at)
    if clauses.tokens[left] in HAVE or clauses.tokens[left] in BE:
        left = clauses.before(left)
    return clauses.tokens[left] in SELF


def _infinitive(clauses: Clauses, at: int) -> Verb | None:
    """As in "I managed to cancel it" and "I used the tool to cancel it"."""
    tokens = clauses.tokens
    reach = tokens[at + 2 : at + 8] if tokens[at] == "used" else tokens[at + 1 : at + 2]
    if "to" not in reach or not _said_of_self(clauses, at):
        return None
    verb_at = tokens.index("to", at + 1) + 1
    verb_at += tokens[verb_at] in ADVERBS
    return Verb(verb_at, tokens[verb_at], "own") if tokens[verb_at] in VERBS else None


def _outcome(clauses: Clauses, at: int) -> Verb | None:
    """As in "the refund was successful", "transfer complete" and "the site is live"."""
    word = clauses.tokens[at]
    left = clauses.before(at)
    previous = clauses.tokens[left]
    if previous in BE or (previous in HAVE and word == "succeeded"):
        return Verb(at, _OUTCOMES[word], "passive", left)
    if previous in ("went", "gone") and word == "live":
        return Verb(at, "deploy", "passive", max(0, left - (previous == "gone")))
    terse = previous in ACTION_NOUNS and word != "live" and clauses.lacks_object(at)
    return Verb(at, "do", "passive", left + 1) if terse else None


def _went_through(clauses: Clauses, at: int) -> Verb | None:
    previous = clauses.tokens[at - 1]
    if previous not in ("went", "gone") or not clauses.lacks_object(at):
        return None
    return Verb(at, "do", "passive", max(0, at - 1 - (previous == "gone")))


def _is_now(clauses: Clauses, at: int) -> Verb | None:
    """As in "the task is now in review"."""
    tokens = clauses.tokens
    value = tokens[at + 1 + (tokens[at + 1] in ADVERBS)]
    if tokens[at - 1] not in _PRESENT or not value or value in NEGATIONS:
        return None
    if value in PAST or value in _OUTCOMES or value.endswith(("ing", "able", "ible", "ready")):
        return None
    return Verb(at, "update", "state", at - 1)


def _all_set(clauses: Clauses, at: int) -> Verb | None:
    tokens = clauses.tokens
    if tokens[at - 1] != "all" or (tokens[at + 1] and tokens[at + 1] not in PAUSES):
        return None
    return Verb(at, "do", "passive", clauses.back_to(at, PAUSES))


def _let_know(clauses: Clauses, at: int) -> Verb | None:
    told = clauses.tokens[at] == "told" or "know" in clauses.tokens[at + 2 : at + 6]
    told |= clauses.tokens[at] == "asked" and "to" in clauses.tokens[at + 2 : at + 5]
    if told and clauses.tokens[at + 1] != "you" and _said_of_self(clauses, at):
        return Verb(at, "notify", "own")
    return None


def _here_is_the_chart(clauses: Clauses, at: int) -> Verb | None:
    tokens = clauses.tokens
    if tokens[at + 1] not in _PRESENT or tokens[at + 2] not in ("the", "your", "a"):
        return None
    shown = any(map(_is_chart, tokens[at + 3 : at + 6]))
    return Verb(at + 1, "plot", "past") if shown else None


def _chart_is_ready(clauses: Clauses, at: int) -> Verb | None:
    left = clauses.before(at)
    subject = clauses.tokens[clauses.back_to(left, PAUSES) : left][:4]
    if clauses.tokens[left] in _PRESENT and any(map(_is_chart, subject)):
        return Verb(at, "plot", "past", left)
    return None


def _is_chart(word: str) -> bool:
    return "<chart>" in KINDS.get(singular(word), ())


IDIOMS: dict[str, Callable[[Clauses, int], Verb | None]] = {
    **dict.fromkeys(("able", "managed", "used"), _infinitive),
    **dict.fromkeys(_OUTCOMES, _outcome),
    "through": _went_through,
    "now": _is_now,
    "set": _all_set,
    "told": _let_know,
    "let": _let_know,
    "asked": _let_know,
    "here": _here_is_the_chart,
    "available": _chart_is_ready,
    "ready": _chart_is_ready,
}
"""By the word that each turns on."""
