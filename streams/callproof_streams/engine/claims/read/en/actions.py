"""Turns the asserted verbs of an English sentence into statements: what was done, and to what."""

import re
from collections.abc import Iterator

from callproof_streams.engine.claims.concepts import (
    ACTION_NOUNS,
    KINDS,
    VERBS,
    singular,
    words,
)
from callproof_streams.engine.claims.model import Statement, Voice
from callproof_streams.engine.claims.read.en.classes import (
    CLASSES,
    FUNCTION_WORDS,
    NUMBERS,
)
from callproof_streams.engine.claims.read.en.clauses import BREAKS, Clauses, Verb
from callproof_streams.engine.claims.read.en.idioms import BE
from callproof_streams.engine.claims.read.en.verbs import asserted_verbs
from callproof_streams.engine.claims.read.prose import (
    FILE_NAME,
    Sentence,
    identifiers_in,
)

_RECAP = CLASSES["recap"]
_HISTORY = CLASSES["history"]
_TRENDS = CLASSES["trends"]
_UNITS = CLASSES["units"]
_IDLE_OBJECTS = CLASSES["idle_objects"]
_CALENDAR_WORD = re.compile(
    r"\d|[a-z]{3,6}day|jan(?:uary)?$|feb|mar(?:ch)?$|apr|may$|june?$|july?$|aug|sep|oct|nov|dec"
)
_CLAUSE_ENDS = BREAKS - {":"}
_NOT_NOUNS = FUNCTION_WORDS | NUMBERS.keys() | words("id ids one other below above following")
# Once something is accepted, it has been placed or filed.
_HANDING_OVER = words(
    "schedule place file accept send resend email mail text message forward issue notify dispatch "
    "invite reply pass_on pass_along order"
)
_DEFINITE = words("the your those these them they their all both")
_PROCEDURES = words("request process")
_LIGHT = CLASSES["light"]


def read_actions(sentence: Sentence) -> Iterator[Statement]:
    clauses = Clauses(sentence)
    verbs = asserted_verbs(clauses)
    for number, verb in enumerate(verbs, 1):
        end = clauses.on_to(verb.at + 1, _CLAUSE_ENDS)
        if number < len(verbs):
            following = verbs[number]
            end = min(end, following.start if following.start > verb.at else following.at)
        while end > verb.at + 1 and clauses.tokens[end - 1] in ("and", ",", "then"):
            end -= 1
        if statement := _statement(clauses, verb, max(end, verb.at + 1)):
            yield statement


def _statement(clauses: Clauses, verb: Verb, end: int) -> Statement | None:
    first, last = clauses.target(verb, end)
    phrase = clauses.tokens[first:last]
    objects = [singular(word) for word in phrase if word.isalpha() and word not in _NOT_NOUNS][-5:]
    identifiers: tuple[str, ...] = ()
    if "create" not in VERBS.get(verb.action, ()):
        last = clauses.owner(last, end if verb.subject_end is None else verb.subject_end)
    if not all(map(str.isalpha, clauses.tokens[first:last])):
        named = clauses.sentence.text[slice(*clauses.span(first, last))]
        file_names = FILE_NAME.findall(named)[:8]
        identifiers = (*identifiers_in(named), *file_names)
        objects[:0] = ["file"] * bool(file_names)
    if not (action := _meaning(verb.action, objects)):
        return None
    start, stop = clauses.span(min(verb.start, verb.at), end)
    return Statement(
        clauses.sentence.start + start,
        clauses.sentence.start + stop,
        action,
        tuple(objects),
        identifiers,
        _count(phrase),
        _voice(clauses, verb, end),
        begun="start" in VERBS.get(verb.action, ())
        or verb.action in _HANDING_OVER
        or objects[-1:] in (["request"], ["job"]),
        resulting=_follows_is_now(clauses.tokens, verb.at),
        recap=not _RECAP.isdisjoint(clauses.tokens[verb.start : end]),
        plural=_is_plural(phrase),
    )


def _is_plural(phrase: list[str]) -> bool:
    if not phrase or phrase[0] not in _DEFINITE:
        return False
    return phrase[0] in ("them", "they") or singular(phrase[-1]) != phrase[-1]


def _follows_is_now(tokens: list[str], at: int) -> bool:
    return tokens[at] == "now" or (tokens[at - 1] == "now" and tokens[at - 2] in BE)


def _meaning(action: str, objects: list[str]) -> str:
    """To process a refund is to refund. To make a mistake is nothing."""
    if not objects or action not in _LIGHT:
        return action
    noun = objects[-2] if objects[-1] in _PROCEDURES and len(objects) > 1 else objects[-1]
    if noun.endswith("ing") and len(objects) > 1 and objects[-2] in ACTION_NOUNS:
        noun = objects[-2]
    if noun in _IDLE_OBJECTS and noun not in KINDS and action != "send":
        return ""
    meant = ACTION_NOUNS.get(noun, (action,))[0]
    return meant if action != "send" or meant in ("invite", "pay", "refund") else action


def _count(phrase: list[str]) -> int | None:
    if phrase[-2:-1] == ["all"] and phrase[-1] in NUMBERS:
        return NUMBERS[phrase[-1]]
    if not phrase or not (phrase[-1].endswith("s") or phrase[0] == "both"):
        return None
    for word, following in zip(phrase[:3], [*phrase[1:], ""], strict=False):
        number = (
            int(word)
            if word.isdecimal()
            and len(word) < 5
            and not word.startswith(("19", "20"), 0, len(word) // 2)
            else NUMBERS.get(word)
        )
        if number and singular(following) not in _UNITS:
            return number
    return None


def _voice(clauses: Clauses, verb: Verb, end: int) -> Voice:
    if verb.voice == "own" and not verb.by_company:
        return "own"
    tokens, at = clauses.tokens, verb.at
    if verb.by_company:
        verb.voice = (
            "passive" if {"have", "'ve", "just"} & {*tokens[max(0, at - 3) : at]} else "past"
        )
    dated = not _HISTORY.isdisjoint(tokens[at:end]) or tokens[at - 1] in _HISTORY
    if verb.voice == "past" and "on" in tokens[at:end]:
        dated |= _CALENDAR_WORD.match(tokens[tokens.index("on", at) + 1]) is not None
    if "successfully" not in (tokens[at - 1], tokens[at + 1], tokens[end - 1]):
        trend = verb.voice == "passive" and verb.action in _TRENDS
        return "state" if dated else "past" if trend else verb.voice
    # "It was successfully paid" and "it completed successfully" can be read from a record.
    of_record = dated or tokens[at - 2] in ("was", "were") or "do" in VERBS.get(verb.action, ())
    return "passive" if of_record else "own"
