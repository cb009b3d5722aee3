"""Whether the amounts, dates, people and options that a claim states are those that its calls had.

A stated value is wrong only where it matches nothing in the calls, and they have a value of that
kind which the claim does not state. Where they have none, and no source has it, it is unknown.
"""

from collections.abc import Callable, Sequence
from itertools import combinations

from msgspec import Struct

from callproof_streams.engine.claims.amounts import (
    converted,
    derived,
    is_among,
    is_derived,
    with_minor_units,
)
from callproof_streams.engine.claims.case import DONE, Case, Check, Deed, calls_of
from callproof_streams.engine.claims.concepts import KINDS, choices_in, singular, split_words
from callproof_streams.engine.claims.model import MOVED, Observation, PastCall, Value
from callproof_streams.engine.claims.moments import match_date, match_duration, match_time
from callproof_streams.engine.claims.observe.keys import FIELD_WORDS
from callproof_streams.engine.claims.observe.typed import Field, numbers_in, typed_fields
from callproof_streams.engine.claims.terms import MASK, holds_id, holds_word

_CHANGING = frozenset(("update", "move", "set", "exchange", "assign"))
_MOVED = FIELD_WORDS["moved"]
_FEW = 2
_WRONG, _UNKNOWN = "contradicted", "unknown"


class _Evidence(Struct, frozen=True):
    case: Case
    calls: Sequence[PastCall]
    asked: Sequence[Field]
    """What the calls set, with later changes to the same record in place."""
    answered: Sequence[Field]
    looked_up: Sequence[Field]
    """What look-ups show of the same record."""
    terms: str

    def first_with(self, has: Callable[[Field], object]) -> list[Field]:
        layers = (
            [f for f in layer if has(f)] for layer in (self.asked, self.answered, self.looked_up)
        )
        return next(filter(None, layers), [])

    def stated(self, kind: str) -> list[Value]:
        return [each for each in self.case.claim.values if each.kind == kind]

    @property
    def elsewhere(self) -> str:
        return "".join([c.result.terms for c in self.case.scene.calls if c not in self.calls])


_Finding = tuple[str, Sequence[Field]] | None


def check_values(case: Case) -> Check | None:
    values = list(case.claim.values)
    if choice := case.topic.action.choice:
        values.append(Value("choice", (choice,), case.claim.action, "to", aside=True))
    if not values:
        return None
    evidence = _gather(case)
    doubt = None
    for value in values:
        old = value.role == "from" and not _CHANGING.isdisjoint(case.topic.action.families)
        compare = _COMPARERS.get(value.kind)
        shift = value.role == "shift" and compare is not _recipient
        if old or shift or not compare or not (found := compare(value, evidence)):
            continue
        result, rivals = found
        calls = calls_of(case.good)
        if result == _WRONG and all(call.arguments.complete for call in evidence.calls):
            observed = ", ".join(dict.fromkeys(map(str, rivals[:4])))
            return Check("contradicted", "wrong_value", calls, value.written, observed)
        if not value.aside:
            doubt = doubt or Check("unknown", "value_unknown", calls, value.written)
    return doubt


def _gather(case: Case) -> _Evidence:
    fresh = [each for each in case.good if each.call.same_turn and not case.claim.recap]
    deciding = fresh or case.good
    calls = [each.call for each in deciding]
    terms = "".join([call.arguments.terms + call.result.terms for call in calls])
    ids = {call.result.id for call in calls if call.result.id}
    ids |= {
        f.text.lower() for call in calls for f in typed_fields(call.arguments) if f.role == "id"
    }
    records: dict[str, dict[tuple[str, ...], list[Field]]] = {}
    looked_up: list[Field] = []
    for call in case.scene.calls:
        named = [
            each for each in ids if each == call.result.id or f" {each} " in call.arguments.terms
        ]
        if call in calls or (call.tool.actions and named and call.state in DONE):
            changes = named and (call.result.id in named or "update" in call.tool.actions)
            latest: dict[tuple[str, ...], list[Field]] = {}
            for field in typed_fields(call.arguments):
                latest.setdefault(field.name, []).append(field)
            records.setdefault(min(named) if changes else call.id, {}).update(latest)
        elif not call.tool.actions and call.state in DONE:
            shown: list[Observation] = [item for item in call.result.items if item.id in ids]
            looked_up += [
                f for each in shown or [call.result] * bool(named) for f in typed_fields(each)
            ]
    asked = [field for record in records.values() for each in record.values() for field in each]
    answered = [field for call in calls for field in typed_fields(call.result)]
    return _Evidence(case, calls, asked, answered, looked_up, terms)


def _unstated(
    rivals: Sequence[Field], stated: Sequence[Value], matches: Callable[[Value, Field], object]
) -> list[Field]:
    return [field for field in rivals if not any(matches(value, field) for value in stated)]


def _amounts(fields: Sequence[Field]) -> list[float]:
    return [field.number for field in fields if field.role == "money" and field.number]


def _is_amount(value: Value, field: Field) -> bool:
    return field.number is not None and is_among(value, with_minor_units([field.number]))


def _money(value: Value, evidence: _Evidence) -> _Finding:
    case, own = evidence.case, [*evidence.asked, *evidence.answered]
    if any(_is_amount(value, field) for field in own if field.role != "size"):
        return None
    if value.unit == MOVED and value.role != "from" and (moved := _other_movements(evidence)):
        return _WRONG, moved
    counts = [field.number for field in own if field.role in ("quantity", "size") and field.number]
    for layer in (evidence.asked, evidence.answered):
        amounts = _amounts(layer)
        if is_among(value, with_minor_units(derived(amounts, counts))):
            return None
    rivals = evidence.first_with(lambda field: field.role == "money" and field.number)
    if not rivals and is_among(value, with_minor_units(numbers_in(evidence.terms))):
        return None
    unstated = _unstated(rivals, evidence.stated("money"), _is_amount)
    chosen = bool(rivals) and rivals[0] in own and len({each.number for each in rivals}) <= _FEW
    # What is paid for a change of goods is the difference between two prices.
    chosen &= value.unit != MOVED or not all("price" in each.name for each in rivals)
    if chosen and len(unstated) == len(rivals) and not value.aside and value.role != "from":
        return _WRONG, rivals
    is_disputed = bool(unstated) and case.saw_every_source
    # Doubt about an aside changes nothing, and the arithmetic is slow.
    if (value.aside and not is_disputed) or _is_worked_out(value, evidence, counts):
        return None
    if is_among(value, numbers_in("".join(case.sources()))):
        return None
    return (_WRONG, unstated) if is_disputed else (_UNKNOWN, ())


def _other_movements(evidence: _Evidence) -> list[Field]:
    """The charges or refunds that results show, if no amount said to have moved is made of them.

    Arithmetic on prices does not excuse that: it is the agent's own sum that may be wrong.
    """
    writes = [
        call for call in evidence.case.scene.calls if call.tool.actions and call.state in DONE
    ]
    ledgers = [
        [
            each
            for each in typed_fields(call.result)
            if each.number and _MOVED.intersection(each.name)
        ]
        for call in writes[-8:]
    ]
    latest = [ledger[-1] for ledger in ledgers if ledger]
    # One amount alone may be the first payment, in a record that shows no later ones.
    is_ledger = any(len(ledger) > 1 for ledger in ledgers)
    if not is_ledger or not any(field in evidence.answered for field in latest):
        return []
    amounts = [_amounts(ledger) for ledger in ledgers]
    # A cancellation lists each charge and its refund.
    wholes = [sum(each) / 2 for each in amounts if each]
    totals = [
        *[total for each in amounts for total in derived(each)],
        *[sum(some) for parts in (_amounts(latest), wholes) for some in _subsets(parts)],
        *derived(_amounts(latest)),
    ]
    stated = [each for each in evidence.stated("money") if each.unit == MOVED]
    return [] if any(is_among(each, with_minor_units(totals)) for each in stated) else latest


def _subsets(parts: list[float]) -> list[tuple[float, ...]]:
    return [some for size in range(1, len(parts) + 1) for some in combinations(parts, size)]


def _is_worked_out(value: Value, evidence: _Evidence, counts: list[float]) -> bool:
    """From what any call showed: a fare difference for each of three passengers."""
    calls = evidence.case.scene.calls
    if is_among(value, with_minor_units(numbers_in(evidence.terms + evidence.elsewhere))):
        return True
    groups = [_amounts(typed_fields(call.result)) for call in calls[-12:]]
    groups += [
        [n for item in c.result.items for n in _amounts(typed_fields(item))] for c in calls[-12:]
    ]
    own = _amounts([*evidence.asked, *evidence.answered])
    said = [float(each.forms[0]) for each in evidence.stated("money") if each is not value]
    multiples = [*counts, *([2.0, 3.0, 4.0] if value.aside else [])]
    groups.append([float(each) for each in numbers_in(evidence.elsewhere) if not each.is_integer()])
    return any(
        is_derived(value, [*own[:8], *said[:4], *group], multiples)
        for group in {(), *map(tuple, groups)}
    )


def _number(value: Value, evidence: _Evidence) -> _Finding:
    numbers = numbers_in(evidence.terms)
    if is_among(value, numbers) or is_among(value, converted(numbers[:64])):
        return None
    noun = singular(value.unit)
    numeric = [
        f for f in evidence.asked if f.number is not None and f.role not in ("size", "money")
    ]
    named = [field for field in numeric if noun in map(singular, field.name)]
    counted = [field for field in numeric if field.role == "quantity" and noun.isalpha()]
    sets = value.role == "to" and not _CHANGING.isdisjoint(evidence.case.topic.action.families)
    rivals = named or counted or (numeric if sets else [])
    sizes = [field.number or 0 for field in evidence.asked if field.role == "size"]
    if is_among(value, [*sizes, *derived([field.number or 0 for field in rivals])]):
        return None
    before = [each.number or 0 for each in evidence.looked_up if each.number is not None]
    if before and is_among(value, derived([*[each.number or 0 for each in rivals], *before])):
        return None
    stated = evidence.stated("number")
    unstated = _unstated(rivals, stated, lambda v, field: is_among(v, [field.number or 0]))
    if rivals and len(unstated) == len(rivals) and evidence.calls[-1].tool.kind == "specific":
        return _WRONG, rivals
    known = numbers_in(evidence.elsewhere + "".join(evidence.case.sources()))
    return None if is_among(value, known) or not (sets or rivals) else (_UNKNOWN, ())


def _moment(value: Value, evidence: _Evidence) -> _Finding:
    match = {"date": match_date, "time": match_time, "duration": match_duration}[value.kind]
    layers = (evidence.asked, evidence.answered, evidence.looked_up)
    return match(value, evidence.case, layers, evidence.terms)


def _recipient(value: Value, evidence: _Evidence) -> _Finding:
    if any(form in evidence.terms for form in value.forms):
        return None
    role = "channel" if value.kind == "channel" else "recipient"
    rivals = [field for field in evidence.asked if field.role == role and field.text[:1] != "~"]
    if value.kind == "name" and (value.role != "to" or not rivals):
        return None
    stated = [each for kind in ("name", "address", "channel") for each in evidence.stated(kind)]
    rivals = _unstated(
        rivals, stated, lambda v, field: any(f in field.text.lower() for f in v.forms)
    )
    records = [
        each.terms + call.arguments.terms
        for call in evidence.case.scene.calls
        for each in call.result.items or [call.result]
        if not call.tool.actions
        and any(form in each.terms + call.arguments.terms for form in value.forms)
    ]
    if any(_names(terms, field) for terms in records for field in rivals):
        return None
    if rivals and all(_is_someone_else(value, field, records) for field in rivals):
        return _WRONG, rivals
    told = evidence.elsewhere + "".join(evidence.case.sources())
    # The model read the name in an address that is masked here.
    in_a_mask = value.kind == "name" and any(
        MASK.search(field.text) and _names(told, field) for field in rivals
    )
    return None if in_a_mask or any(form in told for form in value.forms) else (_UNKNOWN, ())


def _names(terms: str, field: Field) -> bool:
    text = field.text.lower().strip("[]#@")
    return text in terms or holds_id(terms, text)


def _is_someone_else(value: Value, field: Field, records: list[str]) -> bool:
    """A mask or an id shows no name, so it takes a look-up that gives the name another one."""
    masked = MASK.search(field.text) is not None
    if value.kind == "address":
        return masked == (MASK.search(value.forms[0]) is not None) and (masked or "@" in field.text)
    if masked:
        return any(len(MASK.findall(terms)) == 1 for terms in records)
    found = split_words(field.text.partition("@")[0])
    if any(map(str.isdigit, field.text)) or any(word in KINDS or word == "team" for word in found):
        return False
    # Bill may be William, so even a shared run of two letters is doubt.
    short = [form[at : at + 3] for form in value.forms for at in (0, 1) if len(form) >= at + 3]
    nickname = [form[1:3] for form in value.forms if len(form) < 5]
    return bool(found) and not any(part in "".join(found) for part in (*short, *nickname))


def _choice(value: Value, evidence: _Evidence) -> _Finding:
    group = value.forms[0].partition(":")[0]
    fields = [field for field in evidence.asked if field.role in ("choice", "channel")]
    if group == "medium":
        fields += [Field(("tool",), "choice", call.tool.name) for call in evidence.calls]
    rivals = [f for f in fields if any(each.startswith(f"{group}:") for each in f.choices)]
    if not rivals:
        rivals = [
            field
            for field in evidence.answered
            if field.role == "choice" and group == "payment" and field.choices
        ]
    stated = {value.forms[0], *[each.forms[0] for each in evidence.stated("choice")]}
    if any(stated.intersection(field.choices) for field in rivals):
        return None
    words = split_words(evidence.terms)
    if group != "status" and value.forms[0] in [option for _, option in choices_in(words)]:
        return None
    implied = value.aside and any(
        not evidence.case.topic.action.families.isdisjoint(call.tool.actions)
        or holds_word(call.result.terms, evidence.case.topic.action.states[0])
        for call in evidence.calls
    )
    # A refund that follows from a change of payment goes elsewhere than the new one.
    follows = evidence.case.topic.action.incidental and evidence.case.good[-1].deed < Deed.SAME
    return (_WRONG, rivals) if rivals and not implied and not follows else None


_COMPARERS: dict[str, Callable[[Value, _Evidence], _Finding]] = {
    "money": _money,
    "number": _number,
    **dict.fromkeys(("date", "time", "duration"), _moment),
    **dict.fromkeys(("name", "address", "channel"), _recipient),
    "choice": _choice,
}
