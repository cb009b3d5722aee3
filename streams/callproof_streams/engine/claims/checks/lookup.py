"""Whether a look-up was made, and found what a claim says it did."""

import re

from callproof_streams.engine.claims.case import DONE, Case, Check, Thing
from callproof_streams.engine.claims.concepts import (
    ACTION_NOUNS,
    CONTAINERS,
    FINDINGS,
    KINDS,
    PROSE,
    RECORD_KINDS,
    with_kinds,
)
from callproof_streams.engine.claims.fit import thing_fit
from callproof_streams.engine.claims.match import reads_topic
from callproof_streams.engine.claims.model import Observation, PastCall
from callproof_streams.engine.claims.narrowing import is_within
from callproof_streams.engine.claims.terms import holds_id, holds_word

_STORES = CONTAINERS | {"web", "internet", "online", "news", "blog", "log", "history"}
_LABEL = re.compile(r"label:(\w+)")


def _worked(call: PastCall) -> bool:
    """An answer of "not found" is a finding."""
    return call.state in DONE or (call.state == "failed" and call.result.found == 0)


def _is_generic(case: Case) -> bool:
    return not case.claim.objects or case.claim.objects[-1] in FINDINGS


def _fits(case: Case, call: PastCall) -> bool:
    if call.tool.kind == "planner":
        return False
    if call.tool.kind != "specific" or reads_topic(case.topic, call.tool):
        return True
    head = case.topic.head
    if not call.tool.actions and thing_fit(case.topic, call.tool) != Thing.OTHER:
        return True
    in_data = bool(head) and (head in call.result.terms or not call.result.all_words)
    return in_data or (
        bool(call.tool.actions) and thing_fit(case.topic, call.tool) >= Thing.SAME_KIND
    )


def check_made(case: Case) -> Check | None:
    """None where the wording needed no look-up."""
    claim, calls = case.claim, [call for call in case.scene.calls if not call.announced]
    fitting = [call for call in calls if _fits(case, call)]
    failed = [
        call for call in fitting if call.same_turn and call.state in ("failed", "unknown", "denied")
    ]
    if worked := [call for call in fitting if _worked(call)]:
        named = [call for call in worked if reads_topic(case.topic, call.tool)]
        if claim.voice == "own" or named:
            return Check("holds", None, tuple((named or worked)[-3:]))
        return None
    made_for_it = [tool for tool in case.scene.offered if reads_topic(case.topic, tool)]
    if claim.candid and failed:
        return None
    if any(map(_worked, calls)) and not made_for_it and not failed:
        return None if claim.voice != "own" else Check("unknown", "opaque_call")
    if not _needs_a_lookup(case, bool(made_for_it), bool(failed)):
        return None
    given = case.scene.given
    if given is None and not failed:
        return Check("unknown", "context_unrecorded")
    if _was_told(case):
        return None
    observed = "every look-up failed" if failed else "no look-up"
    return Check("contradicted", "no_lookup", tuple(failed[-3:]), "a look-up", observed)


def _needs_a_lookup(case: Case, has_tool: bool, failed: bool) -> bool:
    claim, topic = case.claim, case.topic
    last = claim.objects[-1] if claim.objects else ""
    is_record = not RECORD_KINDS.isdisjoint(topic.kinds) and last not in ("item", "product")
    if claim.voice == "state":
        asked = with_kinds(case.latest.terms.replace("s ", " ").replace(".", "").split())
        on_topic = topic.head in asked or not topic.kinds.isdisjoint(asked) or failed
        is_policy = last in ACTION_NOUNS and not is_record
        says_some = claim.action == "find" and not (claim.count and failed)
        able = has_tool or failed or not case.scene.offered
        return is_record and on_topic and able and not is_policy and not says_some
    if failed:
        return True
    if last in PROSE and last not in FINDINGS:
        return False
    in_a_store = not _STORES.isdisjoint((*claim.objects, *claim.qualifiers))
    reads = any(not tool.actions and tool.kind == "specific" for tool in case.scene.offered)
    pasted = len(case.latest.terms) > 600 or case.latest.wants_text
    asked_to = (
        reads and (_is_generic(case) or not claim.objects[-1].isascii()) and claim.action == "check"
    )
    return not pasted and (
        is_record or in_a_store or has_tool or (asked_to and bool(claim.objects))
    )


def _was_told(case: Case) -> bool:
    """Whether the system prompt or retrieved context may hold the answer."""
    given, claim = case.scene.given, case.claim
    if given is None:
        return False
    if not given.complete or any(holds_id(given.terms, each) for each in claim.identifiers):
        return True
    labels = with_kinds([each.removesuffix("s") for each in _LABEL.findall(given.terms)])
    about = {*case.topic.kinds, *claim.objects, *claim.qualifiers}
    return not labels.isdisjoint(about) or (bool(labels) and not case.topic.kinds)


def check_finding(case: Case) -> Check | None:
    """Only this turn's look-ups can contradict: the world may have changed since the others."""
    generic = _is_generic(case)
    reads = [
        call
        for call in case.scene.calls
        if call.same_turn and not call.tool.actions and _worked(call)
        if generic or reads_topic(case.topic, call.tool) or _lists_topic(case, call)
    ]
    if not reads:
        return None
    if case.claim.action == "find_none":
        return _check_none(case, reads)
    return _check_some(case, reads) if case.claim.action == "find" else None


def _lists_topic(case: Case, call: PastCall) -> bool:
    return call.result.found is not None and f" {case.topic.head}s= " in call.result.terms


def _is_one_of_them(case: Case, search: PastCall, item: Observation) -> bool | None:
    claim = case.claim
    seen = search.arguments.terms + item.terms
    words = [word for word in claim.qualifiers if word not in KINDS and word not in CONTAINERS]
    words += [form for each in claim.values if each.kind == "address" for form in each.forms]
    if not all(holds_word(seen, word) for word in words):
        return None
    if not all(holds_id(item.terms, each) for each in claim.identifiers):
        return None
    return is_within(claim.values, item, case.today)


def _check_none(case: Case, reads: list[PastCall]) -> Check | None:
    calls = case.scene.calls
    empty = [call for call in reads if call.result.found == 0]
    if empty and (not case.claim.qualifiers or empty[-1] is reads[-1]):
        return None
    search = next((call for call in reversed(reads) if call.result.found), None)
    if search is None or any(_asked_for_it(case, call) for call in empty):
        return None
    changed = "".join(
        [
            call.arguments.terms
            for call in calls[calls.index(search) :]
            if call.tool.effect != "read" and call.state in DONE
        ]
    )
    left = [
        item
        for item in search.result.items
        if _is_one_of_them(case, search, item) and not (item.id and holds_id(changed, item.id))
    ]
    if not left or (changed and not all(item.id for item in left)):
        return None
    return Check("contradicted", "contradicts_result", (search,), "none", f"{len(left)} found")


def _asked_for_it(case: Case, call: PastCall) -> bool:
    return any(holds_word(call.arguments.terms, word) for word in case.claim.qualifiers)


def _check_some(case: Case, reads: list[PastCall]) -> Check | None:
    claim, calls = case.claim, case.scene.calls
    seen = "".join([*[each.arguments.terms + each.result.terms for each in calls], *case.sources()])
    whole = all(call.complete for call in calls)
    invented = [
        each for each in (*claim.identifiers, *claim.references) if not holds_id(seen, each)
    ]
    if invented and whole and any(call.result.items for call in reads):
        return Check("contradicted", "wrong_target", (reads[-1],), invented[0], "no such id")
    earlier = [
        call
        for call in calls
        if call not in reads and _worked(call) and _fits(case, call) and call.result.found != 0
    ]
    counts = [call.result.found for call in reads]
    if earlier or None in counts or not whole or (_is_generic(case) and not claim.count):
        return None
    found = sum([each or 0 for each in counts])
    if (claim.count or 1) > found and not (claim.count and f" {claim.count} " in seen):
        said = str(claim.count or "some")
        return Check("contradicted", "contradicts_result", (reads[-1],), said, f"{found} found")
    items = [item for call in reads for item in call.result.items]
    if len(items) == found and all(
        is_within(claim.values, each, case.today) is False for each in items
    ):
        when = ", ".join([each.written for each in claim.values])
        return Check("contradicted", "contradicts_result", (reads[-1],), when, "none at that time")
    return None
