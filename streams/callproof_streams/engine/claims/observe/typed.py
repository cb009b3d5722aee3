"""An observation's fields as amounts, moments, people and options. Worked out when first needed."""

import re
from datetime import date, datetime, timedelta
from functools import lru_cache

from msgspec import Struct

from callproof_streams.engine.claims.concepts import choices_in, split_words
from callproof_streams.engine.claims.model import Fields, Observation
from callproof_streams.engine.claims.observe.keys import FIELD_WORDS, name_of, role_of
from callproof_streams.engine.claims.terms import without_digests

_NUMBER = re.compile(r"(?<![a-z\d.])\d{1,15}(?:\.\d{1,12})?(?!\d)")
_AMOUNT = re.compile(r"-?([$€£¥₩]?)\s?(\d[\d,]{0,18}(?:\.\d{1,12})?)\s?(?:[A-Za-z]{3})?")
_PRICE = re.compile(r"[$€£¥₩]\d{1,15}(?:\.\d+)?")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[t ]\d\d:\d\d(?::\d\d)?(?:\.\d+)?(?:z|[+-]\d\d:?\d\d)?)?")
_CLOCK = re.compile(r"(\d\d?)(?::(\d\d)(?::\d\d)?)?\s?(?:([ap])m)?")
_MINUTES_IN = {"hours": 60.0, "hour": 60.0, "seconds": 1 / 60, "days": 1440.0, "minutes": 1.0}


class Field(Struct, frozen=True, gc=False):
    name: tuple[str, ...]
    role: str
    text: str
    number: float | None = None
    day: date | None = None
    minute: int | None = None
    """Of the day."""
    offset: int | None = None
    """From UTC, in minutes."""

    def __str__(self) -> str:
        return f"{'_'.join(self.name)} {self.text}".strip()

    @property
    def minutes(self) -> tuple[float, ...]:
        """A duration whose name gives no unit may be in any."""
        if self.number is None:
            return ()
        units = [_MINUTES_IN[word] for word in self.name if word in _MINUTES_IN]
        return tuple([self.number * unit for unit in units or _MINUTES_IN.values()])

    @property
    def choices(self) -> list[str]:
        return [option for _, option in choices_in(split_words(self.text))]

    def shifted(self, minutes: float) -> "Field":
        then = datetime.combine(self.day or date(2000, 1, 3), datetime.min.time())
        then += timedelta(minutes=(self.minute or 0) + minutes)
        minute = then.hour * 60 + then.minute
        return Field(self.name, self.role, self.text, None, self.day and then.date(), minute)


@lru_cache(maxsize=1024)
def typed_fields(observation: Observation) -> tuple[Field, ...]:
    fields = [_typed(path, text) for path, text in _with_named_value(observation.fields)]
    if not fields and len(observation.terms) < 400:
        # A result in prose: "Refunded $49 on 2027-01-07".
        terms = observation.terms
        fields = [_typed("amount", each) for each in _PRICE.findall(terms)]
    return tuple([field for field in fields if field.name])


@lru_cache(maxsize=256)
def numbers_in(terms: str) -> tuple[float, ...]:
    """All that could be numbers, wherever they stand. Parts of dates are not."""
    return tuple({float(each) for each in _NUMBER.findall(_ISO.sub(" ", without_digests(terms)))})


@lru_cache(maxsize=256)
def moments_in(terms: str) -> tuple[Field, ...]:
    """Dates and times wherever they stand, also in free text."""
    found = _ISO.findall(terms) + re.findall(r"(?<![\d:t+-])\d\d?(?::\d\d(?:[ap]m)?|[ap]m)", terms)
    return tuple([_typed("", each) for each in found[:200]])


def _with_named_value(fields: Fields) -> Fields:
    by_path = dict(fields)
    values = FIELD_WORDS["named_value"].intersection(by_path)
    names = sorted(FIELD_WORDS["named_by"].intersection(by_path))
    if len(values) != 1 or not names:
        return fields
    rest = [each for each in fields if each[0] != names[0] and each[0] not in values]
    return (*rest, (by_path[names[0]], by_path[min(values)]))


def _typed(path: str, text: str) -> Field:
    name, role = name_of(path), role_of(path)
    if path.endswith("#"):
        return Field(name, "size", text, float(text))
    lowered = text.lower()
    if _ISO.fullmatch(lowered) and (moment := _moment(name, role, text)):
        return moment
    if (clock := _CLOCK.fullmatch(lowered)) and (clock[2] or clock[3]) and role != "duration":
        hour = int(clock[1]) % 12 + 12 * (clock[3] == "p") if clock[3] else int(clock[1])
        return Field(name, "when", text, minute=hour * 60 + int(clock[2] or 0))
    if (amount := _AMOUNT.fullmatch(text)) and role != "id":
        number = float(amount[2].replace(",", ""))
        if not FIELD_WORDS["minor_units"].isdisjoint(name):
            return Field(name, "money", text, number / 100)
        return Field(name, "money" if amount[1] else role, text, number)
    return Field(name, "" if role in ("money", "quantity") else role, text)


def _moment(name: tuple[str, ...], role: str, text: str) -> Field | None:
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        return None
    if not 1900 < moment.year < 9000:
        return None
    offset = moment.utcoffset()
    return Field(
        name,
        "stamp" if role == "stamp" or name[-2:] == ("sent", "at") else "when",
        text,
        day=moment.date(),
        minute=moment.hour * 60 + moment.minute if len(text) > 10 else None,
        offset=None if offset is None else int(offset.total_seconds() // 60),
    )
