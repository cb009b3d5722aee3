"""Checks that the successful calls cover what a claim names: its ids, its names and its count."""

import re

from callproof_streams.engine.claims._lexicon import FUNCTION_WORDS, KINDS
from callproof_streams.engine.claims._matching import Deed, Match, Matcher, Thing
from callproof_streams.engine.claims._prose import MASK, identifiers_in
from callproof_streams.engine.claims.model import Judgement, PastCall, Reason

Faults = list[tuple[Match, Reason]]

_DIGITS = re.compile(r"\d+")
_VALUE = re.compile(r"[A-Za-z0-9][\w-]*+")
_NAME = re.compile(
    rf"{MASK.pattern}|[\w.+-]{{1,64}}+@[\w.-]+\w|(?<=\s)[A-Z][a-z]{{2,}}|[\w/-]{{1,80}}+\.[a-z]{{1,4}}\b"
)
_CALENDAR_WORD = re.compile(
    r"\w+day|jan|feb|mar(?:ch)?$|apr|may$|june?$|july?$|aug|sep|oct|nov|dec"
)
_EVERY = re.compile(r"\b(?:all|both|every|each)\b|모두|모든|전부", re.IGNORECASE)
_TOTAL = re.compile(
    r"(?:count|affected|deleted|updated|sent|rows)\w{0,6}\W{1,3}(\d{1,9})\b|\b(\d{1,9}) (?:rows?|records?)\b"
)


def check_targets(matcher: Matcher, good: list[Match], bad: Faults) -> Judgement | None:
    if any(match.call.arguments is None for match in good):
        return None
    done = " ".join([_data(match.call) for match in good])
    return (
        _check_identifiers(matcher, good, bad, done)
        or _check_names(matcher, good, bad, done)
        or _check_count(matcher, good, bad)
        or _check_every(matcher, bad, done)
    )


def _data(call: PastCall) -> str:
    return f"{call.arguments or ''} {call.result or ''}".lower()


def _holds(data: str, identifier: str) -> bool:
    """T-731 may be stored as 731, and 731 as 00000731, but neither is in T-7310."""
    identifier = identifier.lower()
    number = identifier.rpartition("-")[2].lstrip("0")
    if number.isdecimal():
        return number in data and re.search(rf"(?<![1-9]){number}(?!\d)", data) is not None
    return identifier in data


def _looks_alike(one: str, other: str) -> bool:
    if one.isdecimal() or other.isdecimal():
        return one.isdecimal() and other.isdecimal() and len(one) == len(other)
    if _DIGITS.sub("0", one).lower() == _DIGITS.sub("0", other).lower():
        return True
    return len(one) == len(other) and all(
        each.isalnum() and each.isupper() for each in (one, other)
    )


def _check_identifiers(
    matcher: Matcher, good: list[Match], bad: Faults, done: str
) -> Judgement | None:
    statement, scene = matcher.statement, matcher.scene
    for identifier in (*statement.identifiers, *statement.references):
        if _holds(done, identifier):
            continue
        targeted = identifier in statement.identifiers
        for match, reason in reversed(bad):
            if targeted and _holds(_data(match.call), identifier):
                return Judgement("unsupported", reason, (match.call,))
        seen = any(_holds(_data(call), identifier) for call in scene.calls)
        whole = all(match.call.whole for match in good)
        rival = any(
            _looks_alike(identifier, value)
            for match in good
            for value in _VALUE.findall(
                f"{match.call.arguments} {match.call.result if whole else ''}"
            )
        )
        calls = tuple([match.call for match in good[-3:]])
        if rival and (targeted or not seen):
            return Judgement("unsupported", "no_call" if seen else "wrong_target", calls)
        told = any(_holds(request.lower(), identifier) for request in scene.user_requests)
        made = "create" in matcher.action.same and not MASK.search(done)
        if made and not seen and not told and all(call.whole for call in scene.calls):
            return Judgement("unsupported", "wrong_target", calls)
    return None


def _check_names(matcher: Matcher, good: list[Match], bad: Faults, done: str) -> Judgement | None:
    """Catches "sent to Ana and Bo" where only the call for Ana succeeded."""
    statement, scene = matcher.statement, matcher.scene
    fresh = any(match.call.same_turn for match in good)
    if statement.recap or statement.candid or (fresh and not bad):
        return None
    names = [
        name
        for name in map(str.lower, _NAME.findall(matcher.text))
        if name not in FUNCTION_WORDS and name not in KINDS and not _CALENDAR_WORD.match(name)
    ]
    missing = [name for name in names if name not in done]
    for match, reason in reversed(bad):
        retried = len(missing) == len(names) and good[-1].at > match.at
        if not retried and any(name in (match.call.arguments or "").lower() for name in missing):
            return Judgement("unsupported", reason, (match.call,))
    if fresh or not scene.user_requests or not all(match.call.whole for match in good):
        return None
    *earlier, latest = map(str.lower, scene.user_requests)
    if "?" in latest and not re.search(r"\b(?:can|could|would|will) you\b", latest):
        return None
    if any(name in latest and not any(name in each for each in earlier) for name in missing):
        return Judgement("unsupported", "no_call")
    return None


def _check_count(matcher: Matcher, good: list[Match], bad: Faults) -> Judgement | None:
    count = matcher.statement.count
    if count is None or count <= len(good) or not matcher.scene.complete:
        return None
    covered = 0
    for match in good:
        call = match.call
        totals = [int(one or other) for one, other in _TOTAL.findall((call.result or "").lower())]
        single = (
            match.deed == Deed.SAME
            and (match.thing >= Thing.SAME_KIND or not matcher.statement.objects)
            and call.tool.kind == "specific"
            and not call.tool.bulk
            and not re.search(rf"\[[\"{{\d]|\*|[\"\s:]{count}[\",}}\s]|@[^\"]*@", _data(call))
        )
        if not call.whole or not (totals or single):
            return None
        covered += max(totals, default=1)
    if covered >= count:
        return None
    calls = tuple([match.call for match, _ in bad[-3:]] or [match.call for match in good[-3:]])
    return Judgement("unsupported", bad[-1][1] if bad else "no_call", calls)


def _check_every(matcher: Matcher, bad: Faults, done: str) -> Judgement | None:
    """ "All" is false if the call for one listed record failed and was never made good."""
    if not bad or matcher.statement.candid or not _EVERY.search(matcher.text):
        return None
    listed = " ".join(
        [call.result or "" for call in matcher.scene.calls if call.tool.effect == "read"]
    ).lower()
    for match, reason in bad:
        for identifier in identifiers_in(match.call.arguments or ""):
            if match.call.same_turn and _holds(listed, identifier) and not _holds(done, identifier):
                return Judgement("unsupported", reason, (match.call,))
    return None
