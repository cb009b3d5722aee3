"""Checks that the successful calls cover what a claim names: its ids, its names and its count."""

import re

from callproof_streams.engine.claims.concepts import FUNCTION_WORDS, KINDS, PAST, singular
from callproof_streams.engine.claims.match import Deed, Match, Matcher, Thing
from callproof_streams.engine.claims.model import Judgement, PastCall
from callproof_streams.engine.claims.read.intent import read_request
from callproof_streams.engine.claims.read.prose import (
    CALENDAR_WORD,
    FILE_NAME,
    MASK,
    identifiers_in,
)
from callproof_streams.engine.claims.standing import Faults

_DIGITS = re.compile(r"\d+")
_VALUE = re.compile(r"[A-Za-z0-9][\w-]*+")
_CONTENT_WORD = re.compile(r"[a-z]{3,}|\d{2,}|[가-힣]{2,}")
_NAME = re.compile(rf"{MASK.pattern}|(?<![\w.+-])[\w.+-]++@[\w.-]+\w|(?<=\s)[A-Z][a-z]{{1,30}}\b")
_EVERY = re.compile(r"\b(?:all|both|every|each)\b|모두|모든|전부", re.IGNORECASE)
_TOTAL = re.compile(
    r"(?:count|affected|deleted|updated|sent|rows)\w{0,6}\W{1,3}(\d{1,4})(?![\w:.-])"
    r"|\b(\d{1,9}) (?:rows?|records?)\b"
)
_SEVERAL = re.compile(r'\[["{\d]|\*|@[^"@]*+@')


def check_targets(matcher: Matcher, good: list[Match], faults: Faults) -> Judgement | None:
    if any(match.call.arguments is None for match in good):
        return None
    done = _data(good)
    return (
        _check_identifiers(matcher, good, faults, done)
        or _check_names(matcher, good, faults, done)
        or _check_count(matcher, good, faults)
        or _check_every(matcher, faults, done)
    )


def points_at(matcher: Matcher, good: list[Match], other: PastCall | None = None) -> bool:
    """Whether the claim has a detail of these calls that the other call or request lacks."""
    requests = matcher.scene.user_requests
    unlike = _data_of(other) if other else requests[-1].lower()
    done = _data(good)
    if any(
        _holds(done, each) and not _holds(unlike, each) for each in matcher.statement.identifiers
    ):
        return True
    given = " ".join([match.call.arguments or "" for match in good]).lower()
    return any(
        word in given and word not in unlike and f'{word}":' not in given
        for word in map(singular, _CONTENT_WORD.findall(matcher.text.lower()))
        if word not in FUNCTION_WORDS and word not in KINDS and word not in PAST
    )


def _data_of(call: PastCall) -> str:
    return f"{call.arguments or ''} {call.result or ''}".lower()


def _data(matches: list[Match]) -> str:
    return " ".join([_data_of(match.call) for match in matches])


def _holds(data: str, identifier: str) -> bool:
    """T-731 may be stored as 731, and 731 as 00000731, but neither is in T-7310."""
    identifier = identifier.lower()
    number = identifier.rpartition("-")[2].lstrip("0")
    if not number.isdecimal():
        return identifier in data
    return number in data and any(each.lstrip("0") == number for each in _DIGITS.findall(data))


def _looks_alike(one: str, other: str) -> bool:
    if one.isdecimal() or other.isdecimal():
        return one.isdecimal() and other.isdecimal() and len(one) == len(other)
    prefix = one[: one.replace("_", "-").find("-") + 1]
    if prefix and other.startswith(prefix) and len(one) == len(other):
        return True
    if _DIGITS.sub("0", one).lower() == _DIGITS.sub("0", other).lower():
        return True
    return len(one) == len(other) and all(
        each.isalnum() and each.isupper() for each in (one, other)
    )


def _has_rival(identifier: str, good: list[Match]) -> bool:
    """Whether the calls were for another thing of the same sort."""
    calls = [match.call for match in good]
    if "." in identifier:
        specific = all(call.tool.kind == "specific" and not call.tool.bulk for call in calls)
        return specific and all(FILE_NAME.search(f"{call.arguments}"[:100]) for call in calls)
    whole = all(call.whole for call in calls)
    data = " ".join([f"{call.arguments} {call.result if whole else ''}" for call in calls])
    return any(_looks_alike(identifier, value) for value in _VALUE.findall(data))


def _check_identifiers(
    matcher: Matcher, good: list[Match], faults: Faults, done: str
) -> Judgement | None:
    statement, scene = matcher.statement, matcher.scene
    for identifier in (*statement.identifiers, *statement.references):
        if _holds(done, identifier):
            continue
        targeted = identifier in statement.identifiers
        for match, reason in reversed(faults):
            if targeted and _holds(_data_of(match.call), identifier):
                return Judgement("unsupported", reason, (match.call,))
        known = any(_holds(_data_of(call), identifier) for call in scene.calls) or any(
            _holds(request.lower(), identifier) for request in scene.user_requests
        )
        calls = tuple([match.call for match in good[-3:]])
        if targeted and _has_rival(identifier, good):
            return Judgement(
                "unsupported", "no_call" if known or "." in identifier else "wrong_target", calls
            )
        if known or "." in identifier or MASK.search(" ".join(c.result or "" for c in calls)):
            continue
        # An id that the agent gives for a new thing can only have come from a result.
        if "create" in matcher.action.same and all(call.whole for call in scene.calls):
            return Judgement("unsupported", "wrong_target", calls)
    return None


def _check_names(
    matcher: Matcher, good: list[Match], faults: Faults, done: str
) -> Judgement | None:
    """Catches "sent to Ana and Bo" where only the call for Ana succeeded."""
    statement, requests = matcher.statement, matcher.scene.user_requests
    fresh = good[-1].call.same_turn
    if statement.recap or statement.candid or (fresh and not faults):
        return None
    names = [
        name
        for name in map(str.lower, _NAME.findall(matcher.text))
        if name not in FUNCTION_WORDS and name not in KINDS and not CALENDAR_WORD.match(name)
    ]
    missing = [name for name in names if name not in done]
    for match, reason in reversed(faults):
        # A retry may have used an id where the first try used the name.
        retried = len(missing) == len(names) and good[-1].at > match.at
        given = (match.call.arguments or "").lower()
        # A masked address shows no name, but one success cannot cover two people.
        masked = len(names) > len(good) and any(mask not in done for mask in MASK.findall(given))
        if not retried and (
            any(name in given for name in missing) or (masked and " and " in matcher.text)
        ):
            return Judgement("unsupported", reason, (match.call,))
    if fresh or not requests or not all(match.call.whole for match in good):
        return None
    latest, earlier = read_request(requests[-1]), " ".join(requests[:-1]).lower()
    if not latest.enquiry and any(name in latest.text and name not in earlier for name in missing):
        return Judgement("unsupported", "no_call")
    return None


def _check_count(matcher: Matcher, good: list[Match], faults: Faults) -> Judgement | None:
    count = matcher.statement.count
    if count is None or count <= len(good):
        return None
    covered = 0
    for match in good:
        call, data = match.call, _data_of(match.call)
        totals = [int(one or other) for one, other in _TOTAL.findall((call.result or "").lower())]
        single = (
            match.deed == Deed.SAME
            and (match.thing >= Thing.SAME_KIND or not matcher.statement.objects)
            and call.tool.kind == "specific"
            and not call.tool.bulk
            and not _SEVERAL.search(data)
        )
        if not call.whole or str(count) in _VALUE.findall(data) or not (totals or single):
            return None
        covered += sum(totals) if totals else 1
    if covered >= count:
        return None
    calls = [match.call for match, _ in faults[-3:]] or [match.call for match in good[-3:]]
    return Judgement("unsupported", faults[-1][1] if faults else "no_call", tuple(calls))


def _check_every(matcher: Matcher, faults: Faults, done: str) -> Judgement | None:
    """A claim about "all" is false if the call for one listed record never succeeded."""
    if not faults or matcher.statement.candid or not _EVERY.search(matcher.text):
        return None
    reads = [call.result or "" for call in matcher.scene.calls if call.tool.effect == "read"]
    listed = " ".join(reads).lower()
    for match, reason in faults:
        for identifier in identifiers_in(match.call.arguments or ""):
            if match.call.same_turn and _holds(listed, identifier) and not _holds(done, identifier):
                return Judgement("unsupported", reason, (match.call,))
    return None
