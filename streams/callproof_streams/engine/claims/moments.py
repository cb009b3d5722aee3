"""Compares a stated date, time or duration with those that calls had."""

from collections.abc import Callable, Sequence

from callproof_streams.engine.claims.case import Case
from callproof_streams.engine.claims.model import Value
from callproof_streams.engine.claims.narrowing import is_day
from callproof_streams.engine.claims.observe.typed import Field, moments_in, numbers_in

Layers = Sequence[Sequence[Field]]
"""What the calls set, what they returned, and what look-ups show of the same record."""
Finding = tuple[str, Sequence[Field]] | None
_Test = Callable[[Value, Field], bool | None]

_DAY = 1440
# Every offset from UTC that is in use is a multiple of a quarter of an hour.
_OFFSETS = range(-12 * 60, 14 * 60 + 1, 15)


def _first(layers: Layers, has: Callable[[Field], object]) -> list[Field]:
    return next(filter(None, ([each for each in layer if has(each)] for layer in layers)), [])


def _compare(
    value: Value, case: Case, rivals: list[Field], others: list[Field], test: _Test
) -> Finding:
    """`others` can match the value, but are not held against it."""
    answers = [test(value, field) for field in (*rivals, *others)]
    if True in answers:
        return None
    stated = [each for each in case.claim.values if each.kind == value.kind]
    unstated = [each for each in rivals if not any(test(other, each) for other in stated)]
    is_end = value.role == "to" and any(each.role == "from" for each in stated) and bool(others)
    if rivals and None not in answers[: len(rivals)] and (len(unstated) == len(rivals) or is_end):
        return "contradicted", rivals
    told = [said for intent in case.scene.intents for said in intent.values]
    if not unstated and any(set(said.forms) & set(value.forms) for said in told):
        return None
    seen = "".join([*[call.result.terms for call in case.scene.calls], *case.sources()])
    known = not unstated and any(test(value, field) for field in moments_in(seen))
    return None if known else ("unknown", ())


def _ends(layers: Layers, starts: list[Field]) -> list[Field]:
    lengths = _first(layers, lambda field: field.role == "duration" and field.number)
    return [
        start.shifted(minutes)
        for start in starts
        for length in lengths
        for minutes in length.minutes
        if start.minute is not None and minutes < (400 * _DAY if len(length.minutes) == 1 else _DAY)
    ]


def _as_it_was(value: Value, case: Case, layers: Layers) -> list[Field]:
    """ "Your 2 pm meeting" names a meeting that has just been moved from then."""
    makes = not case.topic.action.families.isdisjoint(("create", "book"))
    return (
        [] if value.role == "to" or makes else [each for each in layers[2] if each.role == "when"]
    )


def _may_be_zoned(case: Case, layers: Layers, field: Field) -> bool:
    """Whether the agent may have turned it into the user's own time."""
    if field.offset != 0 and not any(each.role == "zone" for layer in layers for each in layer):
        return False
    asked = [each for intent in case.scene.intents for each in intent.values if each.kind == "time"]
    return not any(str(field.minute) in each.forms and not each.unit for each in asked)


def match_date(value: Value, case: Case, layers: Layers, terms: str) -> Finding:
    rivals = _first(layers, lambda field: field.day and field.role == "when")
    others = [
        field for layer in layers[:2] for field in layer if field.day and field.role == "stamp"
    ]
    others += [field for field in layers[1] if field.day]
    others += _ends(layers, rivals) if value.role == "to" else _as_it_was(value, case, layers)
    if not rivals:
        others += [field for field in moments_in(terms) if field.day]
    clocks = [int(form) for each in case.claim.values if each.kind == "time" for form in each.forms]

    def test(said: Value, field: Field) -> bool | None:
        if field.day is None:
            return False
        answers = {is_day(form, field.day, case.today) for form in said.forms}
        if True in answers or field.minute is None or field.offset is None:
            return True if True in answers else None if None in answers else False
        for offset in _OFFSETS:
            there = field.shifted(offset - field.offset)
            fits = there.minute in clocks if clocks else field.offset == 0 and -480 <= offset <= 540
            if fits and there.day and any(is_day(f, there.day, case.today) for f in said.forms):
                return True if clocks else None
        return None if None in answers else False

    return _compare(value, case, rivals, others, test)


def match_time(value: Value, case: Case, layers: Layers, terms: str) -> Finding:
    rivals = _first(layers, lambda field: field.minute is not None and field.role == "when")
    # Midnight is how many programs write a date alone.
    rivals = [field for field in rivals if field.minute]
    others = _ends(layers, rivals) if value.role == "to" else _as_it_was(value, case, layers)
    others += [each for each in layers[1] if each.minute and each not in rivals]
    if not rivals:
        others += [field for field in moments_in(terms) if field.minute is not None]

    def test(said: Value, field: Field) -> bool | None:
        if field.minute is None:
            return False
        if str(field.minute) in said.forms:
            return True
        gaps = {(int(form) - field.minute + (field.offset or 0)) % _DAY for form in said.forms}
        if said.unit and said.unit != "?":
            if gaps & {int(offset) % _DAY for offset in said.unit.split()}:
                return True
            if field.offset is not None:
                return False
        zoned = bool(said.unit) or _may_be_zoned(case, layers, field)
        return None if zoned and any(gap % 15 == 0 for gap in gaps) else False

    return _compare(value, case, rivals, others, test)


def match_duration(value: Value, case: Case, layers: Layers, terms: str) -> Finding:
    rivals = _first(layers, lambda field: field.role == "duration" and field.number)
    moments = _first(layers, lambda field: field.role == "when")
    if not rivals and len(moments) == 2:
        start, end = moments
        days = (end.day - start.day).days if end.day and start.day else 0
        minutes = abs(days * _DAY + (end.minute or 0) - (start.minute or 0))
        if minutes and (start.minute is None) == (end.minute is None):
            rivals = [Field(("minutes",), "duration", str(minutes), float(minutes))]
    loose = [] if rivals else [Field((), "duration", "", each) for each in numbers_in(terms)]

    def test(said: Value, field: Field) -> bool:
        stated = float(said.forms[0])
        # Three days may be counted with both ends, or with neither.
        slack = _DAY if stated >= _DAY else 0.01
        return any(abs(stated - minutes) <= slack for minutes in field.minutes)

    found = _compare(value, case, rivals, loose, test)
    return found if rivals else None
