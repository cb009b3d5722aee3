"""Whether the successful calls were for what a claim names: its ids, files and people."""

import re
from collections.abc import Sequence

from callproof_streams.engine.claims.case import Candidate, Case, Check, calls_of
from callproof_streams.engine.claims.model import PastCall
from callproof_streams.engine.claims.terms import MASK, holds_id, holds_word

_DIGITS = re.compile(r"\d+")
_ID = re.compile(r"[a-z0-9][\w-]*+(?![=:])")
_FILE = re.compile(r"[\w-]\.[a-z]{1,4}$")
_HASH = re.compile(r"(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,40}")


def check_target(case: Case) -> Check | None:
    if any(
        not each.call.arguments.terms and not each.call.arguments.complete for each in case.good
    ):
        return None
    done = "".join([_terms(each.call) for each in case.good])
    claim = case.claim
    checks = [_check_id(case, each, done) for each in (*claim.identifiers, *claim.references)]
    found = [check for check in (*checks, _check_names(case, done)) if check]
    return min(found, key=lambda check: check.result != "contradicted", default=None)


def _terms(call: PastCall) -> str:
    return call.arguments.terms + call.result.terms


def _looks_alike(one: str, other: str) -> bool:
    if one.isdecimal() or other.isdecimal():
        return one.isdecimal() and other.isdecimal() and len(one) == len(other)
    prefix = one[: one.replace("_", "-").find("-") + 1]
    if prefix and other.startswith(prefix) and len(one) == len(other):
        return True
    if _DIGITS.sub("0", one) == _DIGITS.sub("0", other):
        return True
    coded = all(each.isalnum() and _DIGITS.search(each) for each in (one, other))
    return coded and len(one) == len(other)


def _rival(identifier: str, good: Sequence[Candidate]) -> str | None:
    """Another thing of the same sort that the calls were for."""
    calls = [each.call for each in good]
    if "." in identifier:
        files = [text for call in calls for _, text in call.arguments.fields if _FILE.search(text)]
        one_each = all(call.tool.kind == "specific" and not call.tool.bulk for call in calls)
        return files[-1] if one_each and len(files) >= len(calls) else None
    whole = all(call.complete for call in calls)
    terms = "".join([_terms(call) if whole else call.arguments.terms for call in calls])
    return next(
        (each for each in _ID.findall(terms) if _looks_alike(identifier.lower(), each)), None
    )


def _check_id(case: Case, identifier: str, done: str) -> Check | None:
    claim, good = case.claim, case.good
    targeted = identifier in claim.identifiers
    for each in good if targeted else ():
        tally = each.call.result.tally
        later = "".join([_terms(other.call) for other in good if other.at > each.at])
        if tally and holds_id(tally.undone_terms, identifier) and not holds_id(later, identifier):
            return Check("contradicted", "incomplete", (each.call,), identifier, "not done")
    if holds_id(done, identifier):
        return None
    for fault in reversed(case.faults) if targeted else ():
        if holds_id(_terms(fault.call), identifier):
            return Check("contradicted", fault.reason, (fault.call,), identifier)
    known = any(holds_id(_terms(call), identifier) for call in case.scene.calls) or any(
        holds_id(terms, identifier) for terms in case.sources()
    )
    rival = _rival(identifier, good)
    if targeted and rival and (known or "." in identifier):
        some = any(holds_id(done, each) for each in claim.identifiers)
        return Check(
            "contradicted", "incomplete" if some else "no_call", calls_of(good), identifier, rival
        )
    return None if known or "." in identifier else _check_unknown_id(case, identifier, rival)


def _check_unknown_id(case: Case, identifier: str, rival: str | None) -> Check | None:
    good, targeted = case.good, identifier in case.claim.identifiers
    whole = all(call.complete for call in case.scene.calls)
    masked = any(MASK.search(each.call.result.terms) for each in good)
    # An id that the agent gives for a new thing can only have come from a result.
    is_new = "create" in case.topic.action.same or _HASH.fullmatch(identifier) is not None
    wrong = (targeted and rival and all(each.call.complete for each in good)) or (
        whole and not masked and (is_new or (not targeted and case.saw_every_source))
    )
    if wrong and all(each.firm for each in good[-1:]):
        return Check(
            "contradicted", "wrong_target", calls_of(good), identifier, rival or "no such id"
        )
    return Check("unknown", "value_unknown", calls_of(good), identifier)


def _check_names(case: Case, done: str) -> Check | None:
    """Catches "sent to Ana and Bo" where only the call for Ana succeeded."""
    claim, good = case.claim, case.good
    fresh = good[-1].call.same_turn
    if claim.recap or claim.candid or (fresh and not case.faults):
        return None
    names = [value for value in claim.values if value.kind in ("name", "address")]
    missing = [name for name in names if not any(form in done for form in name.forms)]
    for fault in reversed(case.faults):
        # A retry may have used an id where the first try used the name.
        retried = len(missing) == len(names) and good[-1].at > fault.candidate.at
        given = fault.call.arguments.terms
        for name in () if retried else missing:
            if any(holds_word(given, form) for form in name.forms):
                return Check("contradicted", fault.reason, (fault.call,), name.written)
    if fresh or case.latest.enquiry or not all(each.call.arguments.all_words for each in good):
        return None
    earlier = "".join([intent.terms for intent in case.scene.intents[:-1]])
    for name in missing:
        if name.forms[0] in case.latest.terms and name.forms[0] not in earlier:
            return Check("contradicted", "no_call", (), name.written)
    return None
