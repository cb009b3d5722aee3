"""Whether as much was done as a claim says: "all", "both", a number, a list."""

import re
from collections.abc import Sequence

from callproof_streams.engine.claims.case import (
    DONE,
    Candidate,
    Case,
    Check,
    Deed,
    Fault,
    Thing,
    calls_of,
)
from callproof_streams.engine.claims.concepts import CONTAINERS, KINDS
from callproof_streams.engine.claims.fit import edits_files
from callproof_streams.engine.claims.model import Observation, PastCall
from callproof_streams.engine.claims.narrowing import is_within
from callproof_streams.engine.claims.observe.typed import numbers_in, typed_fields
from callproof_streams.engine.claims.terms import MASK, holds_id, holds_word

_TOP_LEVEL = re.compile(r"[^.#]+(?:\.\d+)?")
_WIDE = re.compile(r" (?:all|\S*%\S*) ")


def check_count(case: Case) -> Check | None:
    claim = case.claim
    turn = [each for each in case.good if each.call.same_turn] or case.good
    if claim.count is not None and (check := _check_number(case, claim.count)):
        return check
    whole_set = claim.every or (claim.plural and not claim.candid)
    unlimited = claim.count is None and (whole_set or not (claim.candid or claim.identifiers))
    if unlimited and (check := _check_tallies(case, turn)):
        return check
    if claim.count is None and whole_set and not claim.identifiers:
        return _check_failures(case) or _check_listing(case)
    return _check_recipients(case, turn)


def _units(case: Case, candidate: Candidate) -> int | None:
    """How many things one call did, if that can be told."""
    call = candidate.call
    if call.result.tally:
        return call.result.tally.done
    counts_things = candidate.deed == Deed.SAME and call.tool.kind == "specific"
    if not counts_things or not call.arguments.complete or _WIDE.search(call.arguments.terms):
        return None
    quantities = [each.number for each in typed_fields(call.arguments) if each.role == "quantity"]
    if len(quantities) == 1 and quantities[0]:
        return int(quantities[0])
    if candidate.thing < Thing.SAME_KIND and case.topic.nouns:
        return None
    sizes = [field for field in typed_fields(call.arguments) if field.role == "size"]
    if sizes:
        return max([int(field.number or 1) for field in sizes])
    listed = any("," in text or "*" in text or "~" in text for _, text in call.arguments.fields)
    several = call.tool.bulk or (listed and case.claim.action != "create")
    return None if several or any(".0." in path for path, _ in call.result.fields) else 1


def _check_number(case: Case, count: int) -> Check | None:
    units = [_units(case, each) for each in case.good]
    known = [each for each in units if each is not None]
    if sum(known) >= count or (len(units) >= count and 0 not in known):
        return None
    untallied = [each.call for each in case.good if not each.call.result.tally]
    if any(count in numbers_in(call.arguments.terms + call.result.terms) for call in untallied):
        return None
    calls = tuple([fault.call for fault in case.faults[-3:]]) or calls_of(case.good)
    if len(known) < len(units):
        found = any(call.result.found == count for call in case.scene.calls)
        in_files = all(each.thing < Thing.SAME_KIND for each in case.good)
        return None if found or in_files else Check("unknown", "value_unknown", calls, str(count))
    return Check("contradicted", "incomplete", calls, str(count), str(sum(known)))


def _check_tallies(case: Case, good: Sequence[Candidate]) -> Check | None:
    """A later call may have done what an earlier one left."""
    for number, each in enumerate(good):
        tally = each.call.result.tally
        if not tally or not tally.undone:
            continue
        if (
            sum([_units(case, later) or tally.undone for later in good[number + 1 :]])
            < tally.undone
        ):
            total = tally.done + tally.undone
            return Check(
                "contradicted", "incomplete", (each.call,), "all", f"{tally.done} of {total}"
            )
    return None


def _check_failures(case: Case) -> Check | None:
    if case.claim.candid:
        return None
    left = [fault for fault in case.faults if fault.call.same_turn and _was_left(case, fault)]
    if not left:
        return None
    done = sum([each.call.same_turn for each in case.good])
    total = done + len({fault.call.arguments.terms for fault in left})
    calls = tuple([fault.call for fault in left[-3:]])
    return Check("contradicted", "incomplete", calls, "all", f"{done} of {total}")


def _was_left(case: Case, fault: Fault) -> bool:
    """Whether it was for a real item of its own, which no other call then did."""
    peers = [each for each in case.good if each.call.tool.name == fault.call.tool.name]
    # The next step of the work, a command left running, or an edit tried again in other words.
    if (
        fault.call.announced
        or fault.call.tool.kind == "interpreter"
        or edits_files(fault.call.tool)
    ):
        return False
    if not peers or fault.call.tool.kind != "specific" or fault.reason == "not_finished":
        return bool(peers) and fault.reason == "not_finished"
    tried = set(fault.call.arguments.terms.split())
    done = [set(each.call.arguments.terms.split()) for each in peers]
    own = {term for term in tried.difference(*done) if not term.endswith("=")}
    if not own or any(tried <= each for each in done):
        return False
    reads = [call.result.terms for call in case.scene.calls if not call.tool.actions]
    told = "".join([*reads, *case.sources()])
    real = any(f" {term} " in told or holds_id(told, term) for term in own if len(term) > 1)
    shared = tried.intersection(*done)
    retries = [
        terms
        for each, terms in zip(peers, done, strict=True)
        if each.at > fault.candidate.at and len(tried & terms - shared) > len(own)
    ]
    is_last = all(each.at < fault.candidate.at for each in peers)
    return not retries and (real or (is_last and len(peers) > 1))


def _check_listing(case: Case) -> Check | None:
    """Found three, and deleted one."""
    if any(_units(case, each) is None for each in case.good) or case.topic.action.any_object:
        return None
    # An id deep in the arguments is a part of the change, and not what was changed.
    given = [field for each in case.good for field in each.call.arguments.fields]
    acted = " ".join([text.lower() for path, text in given if _TOP_LEVEL.fullmatch(path)])
    gone = acted + "".join([call.arguments.terms for call in _other_writes(case)])
    for call in reversed(case.scene.calls):
        items = [item for item in call.result.items if item.id] if call.state in DONE else []
        done = [item for item in items if holds_id(acted, item.id)]
        if not done:
            continue
        left = [item for item in items if not holds_id(gone, item.id)]
        left = [item for item in left if _is_meant(case, call, item, done)]
        if not left:
            return None
        observed = f"{len(done)} of {len(done) + len(left)} found"
        return Check("contradicted", "incomplete", calls_of(case.good), "all", observed)
    return None


def _other_writes(case: Case) -> list[PastCall]:
    """Some of a set may have been dealt with in another way, or be gone already."""
    absent = [fault.call for fault in case.faults if " found" in fault.call.result.terms]
    return absent + [call for call in case.scene.calls if call.tool.actions and call.state in DONE]


def _is_meant(case: Case, search: PastCall, item: Observation, done: list[Observation]) -> bool:
    """Where the words or the request may set the item apart from those done, it is not."""
    claim, today = case.claim, case.today
    if not item.all_words or any(holds_word(item.terms, s) for s in case.topic.action.states):
        return False
    for values in (claim.values, case.latest.values):
        applied = all(is_within(values, each, today) is not False for each in done)
        within = is_within(values, item, today)
        if applied and not within and (values is claim.values or within is False):
            return False
    asked = [word for intent in case.scene.intents[-3:] for word in intent.terms.split()]
    said = {each.strip(".:") for each in (*claim.qualifiers, *asked, *claim.identifiers)}
    lacking = [word for word in said if len(word) > 2 and not holds_word(item.terms, word)]
    if any(all(holds_word(each.terms, word) for each in done) for word in lacking):
        return False
    in_request = "".join([intent.terms for intent in case.scene.intents[-3:]])
    if all(holds_id(in_request, each.id) for each in done):
        return False
    # A word such as "overdue" picks items in a way that only the search could show.
    seen = search.arguments.terms + item.terms
    narrowing = [word for word in claim.qualifiers if word in claim.objects]
    return all(word in seen or word in KINDS or word in CONTAINERS for word in narrowing)


def _check_recipients(case: Case, good: Sequence[Candidate]) -> Check | None:
    """ "I emailed Ana, Bo and Cy" takes three addresses, whether or not they are masked."""
    names = [value for value in case.claim.values if value.kind == "name" and value.role == "to"]
    if len(names) < 2 or not case.topic.action.any_object:
        return None
    reached = {
        each
        for candidate in case.good
        for field in typed_fields(candidate.call.arguments)
        if field.role == "recipient"
        for each in MASK.findall(field.text) or re.split("[,;]", field.text)
    }
    by_hand = all(
        each.call.arguments.complete and each.call.tool.kind == "specific" for each in good
    )
    masks = {mask for each in case.good for mask in MASK.findall(each.call.arguments.terms)}
    if not reached or not by_hand or max(len(reached), len(masks)) >= len(names):
        return None
    calls = tuple([fault.call for fault in case.faults[-3:]]) or calls_of(good)
    return Check("contradicted", "incomplete", calls, f"{len(names)} people", str(len(reached)))
