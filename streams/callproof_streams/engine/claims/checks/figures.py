"""Whether figures, links and statuses that a message gives as a tool's came from one."""

from callproof_streams.engine.claims.amounts import converted, derived, is_among, with_minor_units
from callproof_streams.engine.claims.case import DONE, Case, Check
from callproof_streams.engine.claims.concepts import singular
from callproof_streams.engine.claims.model import PastCall, Value
from callproof_streams.engine.claims.observe.typed import Field, numbers_in, typed_fields
from callproof_streams.engine.claims.terms import holds_id, holds_word

_PLAIN_LABELS = frozenset(("current", "account", "order", "stock", "share", "available"))
# What a record's status rules out.
_NOT_YET = {
    "ship": ("pending", "processing", "cancelled", "canceled", "unfulfilled", "placed"),
    "deliver": ("pending", "processing", "cancelled", "canceled", "shipped", "in_transit"),
    "cancel": ("pending", "processing", "active", "confirmed", "shipped", "delivered", "open"),
    "approve": ("pending", "rejected", "denied", "in_review", "under_review"),
    "close": ("open", "in_progress", "pending"),
    "resolve": ("open", "in_progress", "pending"),
    "pay": ("unpaid", "overdue", "failed", "declined"),
}


def check_figures(case: Case) -> Check | None:
    calls = [call for call in case.scene.calls if not call.announced]
    turn = [call for call in calls if call.same_turn and call.tool.kind != "planner"]
    failed = [call for call in turn if call.state in ("failed", "unknown")]
    worked = [call for call in turn if call.state in DONE]
    if worked:
        return _check_labelled(case, calls, worked)
    asks = [each for each in case.scene.offered if not each.actions and each.kind != "planner"]
    if not any(not call.tool.actions for call in failed) and (
        turn or (case.scene.offered and not asks)
    ):
        return None
    invented = [value for value in case.claim.values if not _has_a_source(value, case, calls)]
    if not failed:
        live = case.claim.voice == "own" and not any(call.state in DONE for call in calls)
        invented = [
            each
            for each in invented
            if _is_one_page(each)
            or (live and (each.kind == "money" or each.unit or "." in each.written))
        ]
    invented = [each for each in invented if each.kind != "link" or _is_one_page(each)]
    if not invented:
        return None
    said = invented[0].written
    if not case.saw_every_source:
        return Check("unknown", "context_unrecorded", tuple(failed[-3:]), said)
    observed = "every look-up failed" if failed else "no look-up"
    return Check("contradicted", "no_lookup", tuple(failed[-3:]), said, observed)


def _is_one_page(value: Value) -> bool:
    """A site or a search can be known by heart. A page with a number in its address cannot."""
    if value.kind != "link" or "?" in value.forms[0]:
        return False
    last = value.forms[0].rpartition("/")[2]
    return "/" in value.forms[0] and last.isdecimal()


def _has_a_source(value: Value, case: Case, calls: list[PastCall]) -> bool:
    told = "".join([*[call.result.terms for call in calls], *case.sources()])
    if value.kind == "link":
        return value.forms[0] in told
    if value.written in told or (value.kind == "number" and holds_id(told, value.written)):
        return True
    numbers = numbers_in(told)
    few = [
        *numbers[:12],
        *[
            float(each.forms[0])
            for each in case.claim.values
            if each.kind != "link" and each is not value and is_among(each, numbers)
        ],
    ]
    products = [one * other / scale for one in few for other in few for scale in (1, 100)]
    return any(
        is_among(value, each)
        for each in (with_minor_units(numbers), converted(numbers[:200]), derived(few), products)
    )


def _check_labelled(case: Case, calls: list[PastCall], worked: list[PastCall]) -> Check | None:
    """ "Your balance is $540", where the one balance that was looked up is 450."""
    if not all(call.complete for call in calls):
        return None
    for value in case.claim.values:
        *others, label = value.unit.split() or [""]
        rivals: list[tuple[PastCall, Field]] = [
            (call, field)
            for call in worked
            for field in typed_fields(call.result)
            if field.number is not None and label in map(singular, field.name[-1:])
            if all(word in _PLAIN_LABELS or call.mentions(word) for word in others)
        ]
        if len(rivals) == 1 and not _has_a_source(value, case, calls):
            call, field = rivals[0]
            return Check("contradicted", "contradicts_result", (call,), value.written, str(field))
    return None


def check_status(case: Case) -> Check | None:
    """ "Your order has shipped", where the one order that was looked up is pending."""
    claim, calls = case.claim, case.scene.calls
    turn = [call for call in calls if call.same_turn and call.state in DONE]
    if claim.voice in ("own", "state") or claim.action not in _NOT_YET or len(turn) != 1:
        return None
    (call,) = turn
    statuses = [each for each in typed_fields(call.result) if each.name[-1] in ("status", "state")]
    about_it = case.topic.head in call.tool.objects or not case.topic.nouns
    if call.tool.actions or call.result.items or len(statuses) != 1 or not about_it:
        return None
    shown = any(holds_word(call.result.terms, state) for state in case.topic.action.states[:3])
    if shown or statuses[0].text.lower().replace(" ", "_") not in _NOT_YET[claim.action]:
        return None
    return Check("contradicted", "contradicts_result", (call,), claim.action, str(statuses[0]))
