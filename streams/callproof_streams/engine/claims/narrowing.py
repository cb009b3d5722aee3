"""Whether an item that a look-up listed is one of those that a claim speaks of."""

from datetime import date

from callproof_streams.engine.claims.model import Observation, Value
from callproof_streams.engine.claims.observe.typed import moments_in, typed_fields


def days_of(item: Observation) -> list[date]:
    fields = typed_fields(item)
    own = [field.day for field in fields if field.day and field.role == "when"]
    return own or [field.day for field in (*fields, *moments_in(item.terms)) if field.day]


def is_day(form: str, day: date, today: str) -> bool | None:
    """None where it cannot be told. `read/values.py` lists the forms of dates and periods."""
    if form == "?":
        return None
    if form.startswith("--"):
        return day.isoformat()[4:] == form[1:]
    if form[0].isdigit() and ":" not in form:
        return day.isoformat() == form
    weekday, _, within = form.partition(":")
    if form[0] == "w" and (day.weekday() != int(weekday[1]) or not within or not today):
        return day.weekday() == int(weekday[1])
    try:
        ahead = (day - date.fromisoformat(today)).days
    except ValueError:
        return None
    if form[0] == "w":
        return -6 <= ahead <= int(within)
    if ":" not in form:
        return ahead == int(form)
    first, last = form.split(":")
    return int(first) <= ahead and (not last or ahead <= int(last))


def is_within(values: tuple[Value, ...], item: Observation, today: str) -> bool | None:
    """By the dates and periods among the values. None where it cannot be told."""
    answer: bool | None = True
    dates = [value for value in values if value.kind == "date"]
    for value in values:
        is_bound = value.kind == "date" and (len(dates) > 1 or value.role in ("from", "shift"))
        if value.kind in ("date", "period") and not is_bound:
            fits = {is_day(form, day, today) for form in value.forms for day in days_of(item)}
            if fits == {False}:
                return False
            answer = answer if True in fits else None
        elif value.kind in ("date", "time", "money", "duration"):
            answer = None
    return answer
