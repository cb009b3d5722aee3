"""Reads amounts, dates, times and the like, as one locale writes them.

The normal forms:

    money, number   "1200.50", which keeps its precision
    date            "2027-01-14"; "--01-14"; "+1", days from today; "w4", a weekday; "w4:7",
                    that weekday within so many days from today
    time            minutes since midnight
    duration        minutes
    period          "-3:0", days from today, either end of which may be open
    choice          "status:done"
"""

import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal

from msgspec import Struct

from callproof_streams.engine.claims.concepts import choices_in
from callproof_streams.engine.claims.model import Role, Value, ValueKind

_MAX_VALUES = 40
_UTC_OFFSETS = {
    **dict.fromkeys(("utc", "gmt"), "0"),
    **dict.fromkeys(("et", "est", "edt", "eastern"), "-300 -240"),
    **dict.fromkeys(("ct", "cst", "cdt", "central"), "-360 -300 480"),
    **dict.fromkeys(("mt", "mst", "mdt", "mountain"), "-420 -360"),
    **dict.fromkeys(("pt", "pst", "pdt", "pacific"), "-480 -420"),
    **dict.fromkeys(("cet", "cest", "mez", "mesz", "bst"), "60 120"),
    **dict.fromkeys(("jst", "kst"), "540"),
    "ist": "330",
}
_ZONE = re.compile(rf"\s?\(?({'|'.join(_UTC_OFFSETS)}|[a-z]+ time)\b")
_DIGITS = r"(?:\d{1,3}(?:[.,' ]\d{3}(?!\d)){1,4}|\d{1,15})(?:[.,]\d{1,8})?(?!\d)"
_START = r"(?<![a-z\d_#.,:/@])(?<![a-z]-)"
_LINK = r"https?://(?P<link>[^\s<>()\[\]\"'*`]{1,300})"
_ADDRESS = (
    r"\[(?P<mask>(?:email|phone):[0-9a-f]+)\]|(?<![\w.+-])[\w.+-]{1,64}@[a-z\d.-]{1,80}\.[a-z]+"
)
_ISO_DATE = r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)t?"
_SLASHED = r"(?P<one>\d\d?)/(?P<other>\d\d?)(?:/(?P<year>\d{4}|\d\d))?(?![\d/])"
_HAS_DIGIT = re.compile(r"\d").search
_WORD = re.compile(r"[^\W\d_]+")

_Reader = Callable[[re.Match[str]], tuple[str, ...]]


class Spelling(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[values]` table of a language. Its patterns see lower-case text.

    In one, `{number}`, `{day}`, `{month}`, `{year}`, `{weekday}`, `{hour}`, `{minute}`, `{half}`
    and `{unit}` of time stand for those parts.
    """

    months: list[str]
    weekdays: list[str]
    days: dict[str, int]
    """Words for a day, counted from today."""
    numbers: dict[str, float]
    scales: dict[str, int]
    minutes_in: dict[str, float]
    currencies: str
    dates: list[str]
    times: list[str]
    """Groups `am` and `pm` say which half of the day."""
    durations: list[str]
    periods: dict[str, str]
    """From a pattern to a form. `{n}` in the form is its length in days."""
    roles: dict[Role, str]
    """Patterns in which `_` stands for the value."""
    coming: str = "(?!)"
    """Before a weekday, it says that the day is near."""
    half: str = "(?!)"
    decimal_comma: bool = False
    spaced: bool = True


def any_of(options: str | Iterable[str]) -> str:
    listed = options.split() if isinstance(options, str) else options
    ordered = sorted(listed, key=len, reverse=True)
    return "|".join([re.escape(each).replace("_", r"\s") for each in ordered]) or "(?!)"


class Locale:
    def __init__(self, spelling: Spelling) -> None:
        self._spelling = spelling
        self._months = {
            word: n for n, each in enumerate(spelling.months, 1) for word in each.split()
        }
        self._weekdays = {
            word: n for n, each in enumerate(spelling.weekdays) for word in each.split()
        }
        edge = r"(?![^\W\d_])" if spelling.spaced else ""
        words, scales = any_of(spelling.numbers), any_of(spelling.scales)
        self._pieces = re.compile(rf"({_DIGITS}|{words})|({scales})")
        number = (
            rf"(?:{_DIGITS}|(?:{words}){edge})(?:\s?(?:{scales}){edge})?"
            if spelling.spaced
            else rf"(?:{_DIGITS}|{words})(?:{scales}|{words}|(?<=\D){_DIGITS}){{0,12}}"
        )
        small = r"\d\d?(?!\d)" if spelling.spaced else rf"\d\d?(?!\d)|(?:{words}|{scales}){{1,3}}"
        month = rf"(?:{any_of(self._months)}){edge}" if self._months else small
        self._parts = {
            "{number}": rf"(?P<number>{number})",
            "{day}": rf"(?P<day>{small})",
            "{month}": rf"(?P<month>{month})",
            "{year}": r"(?P<year>\d{4})",
            "{weekday}": rf"(?P<weekday>{any_of(self._weekdays)}){edge}",
            "{unit}": rf"(?P<unit>{any_of(spelling.minutes_in)}){edge}",
            "{hour}": rf"(?P<hour>{small})",
            "{minute}": rf"(?P<minute>{small})",
            "{half}": rf"(?P<half>{spelling.half})",
        }
        currencies = rf"(?:[$€£¥₩₹]|(?:{any_of(spelling.currencies)}){edge})"
        plain: list[tuple[ValueKind, str, _Reader]] = [
            *[("period", each, self._period(form)) for each, form in spelling.periods.items()],
            *[("date", each, self._date) for each in (_ISO_DATE, *spelling.dates, _SLASHED)],
            ("date", rf"(?:{any_of(spelling.days)}){edge}", self._relative_day),
            ("date", rf"(?P<coming>{spelling.coming})?{{weekday}}", self._weekday),
            *[("time", each, self._time) for each in spelling.times],
            *[("duration", each, self._duration) for each in spelling.durations],
            ("money", rf"(?:[a-z]{{1,2}}\$|s/\.?|{currencies})\s?{{number}}", self._amount),
            ("money", rf"{{number}}\s?{currencies}", self._amount),
            ("number", r"(?=\d){number}(?![a-z_]|[-./:]\w)\s?(?P<noun>%|°?\w+)?", self._amount),
        ]  # fmt: skip
        self._readers: list[tuple[ValueKind, re.Pattern[str], _Reader]] = [
            ("link", re.compile(_LINK), lambda found: (found["link"].rstrip(".,;:/"),)),
            ("address", re.compile(_ADDRESS), lambda found: (found["mask"] or found[0],)),
            ("channel", re.compile(r"(?<!\w)#([a-z][a-z_-]+\w*)"), lambda found: (found[1],)),
            *[(kind, self._compile(pattern), read) for kind, pattern, read in plain],
        ]
        self._roles = [
            (role, re.compile(f"(?:{pattern.replace('_', chr(1))})"))
            for role, pattern in spelling.roles.items()
        ]
        calendar = [*self._months, *self._weekdays, *spelling.days]
        self.calendar_words = frozenset(calendar)

    def _compile(self, pattern: str) -> re.Pattern[str]:
        for name, part in self._parts.items():
            pattern = pattern.replace(name, part)
        return re.compile(f"{_START}(?:{pattern})")

    def read(self, text: str, kinds: frozenset[str] | None = None) -> list[tuple[int, Value]]:
        """The values in lower-case text, each with its offset."""
        found: list[tuple[int, Value]] = []
        rest = text
        for kind, pattern, read in self._readers:
            if kind == "number" and not _HAS_DIGIT(rest):
                break
            for match in list(pattern.finditer(rest))[:_MAX_VALUES]:
                if forms := read(match):
                    start, end = match.span("number") if kind == "number" else match.span()
                    rest = rest[:start] + "\x02" * (end - start) + rest[end:]
                    if kinds is None or kind in kinds:
                        found.append((start, self._value(kind, forms, match, text)))
        return sorted(_without_redundant_weekdays(found), key=lambda each: each[0])

    def read_choices(self, text: str) -> Iterator[Value]:
        """Only where a role marks them: "as done", and not "the open ticket"."""
        spans = list(_WORD.finditer(text))
        for at, option in choices_in([each[0] for each in spans]):
            yield Value("choice", (option,), spans[at][0], self.role_at(text, *spans[at].span()))

    def role_at(self, text: str, start: int, end: int) -> Role:
        around = f"{text[max(0, start - 30) : start]}\x01{text[end : end + 16]}"
        return next((role for role, pattern in self._roles if pattern.search(around)), "")

    def _value(
        self, kind: ValueKind, forms: tuple[str, ...], match: re.Match[str], text: str
    ) -> Value:
        start, end = match.span("number") if kind == "number" else match.span()
        unit = ""
        if kind == "number":
            unit = match["noun"] or ""
        elif kind == "time" and (zone := _ZONE.match(text, end)):
            unit = _UTC_OFFSETS.get(zone[1].removesuffix(" time"), "?")
        return Value(
            kind, forms, text[start:end].strip()[:80], self.role_at(text, start, end), unit
        )

    def numbers(self, written: str) -> tuple[Decimal, ...]:
        """One for each reading: "1.200" may be either."""
        pieces = self._pieces.findall(written)
        if len(pieces) == 1 and pieces[0][0][:1].isdigit():
            return self._digits(pieces[0][0])
        total = section = current = Decimal(0)
        for piece, scale in pieces:
            if piece:
                word = self._spelling.numbers.get(piece.replace(" ", "_"))
                current = self._digits(piece)[0] if word is None else Decimal(str(word))
            elif (size := self._spelling.scales[scale]) < 10_000 and not self._spelling.spaced:
                section, current = section + (current or 1) * size, Decimal(0)
            else:
                total += ((section + current) or 1) * size
                section = current = Decimal(0)
        # "1.2 million" is no more exact than it is written.
        return ((total + section + current).normalize(),)

    def _digits(self, written: str) -> tuple[Decimal, ...]:
        groups = re.split(r"[.,' ]", written)
        whole = Decimal("".join(groups))
        if len(groups) == 1:
            return (whole,)
        marks = re.findall(r"[.,' ]", written)
        fraction = Decimal(f"{''.join(groups[:-1])}.{groups[-1]}")
        if len(groups[-1]) != 3 or len(set(marks)) > 1 or groups[0] == "0":
            return (fraction,)
        if len(marks) > 1 or marks[0] in "' ":
            return (whole,)
        if self._spelling.decimal_comma:
            return (whole, fraction)
        return (whole,) if marks[0] == "," else (fraction,)

    def _small(self, written: str | None) -> int:
        return int(self.numbers(written)[0]) if written else 0

    def _amount(self, match: re.Match[str]) -> tuple[str, ...]:
        return tuple(map(str, self.numbers(match["number"])))

    def _date(self, match: re.Match[str]) -> tuple[str, ...]:
        parts = match.groupdict()
        if "one" in parts:
            one, other = int(parts["one"]), int(parts["other"])
            readings = [(one, other), (other, one)]
        else:
            month = self._months.get(parts["month"]) or self._small(parts["month"])
            readings = [(month, self._small(parts["day"]))]
        year = parts.get("year")
        start = f"20{year}"[-4:] if year else "-"
        return tuple(
            [
                f"{start}-{month:02}-{day:02}"
                for month, day in readings
                if 0 < month < 13 and 0 < day < 32
            ]
        )

    def _relative_day(self, match: re.Match[str]) -> tuple[str, ...]:
        return (f"{self._spelling.days['_'.join(match[0].split())]:+}",)

    def _weekday(self, match: re.Match[str]) -> tuple[str, ...]:
        weekday = self._weekdays[match["weekday"].replace(" ", "_")]
        return (f"w{weekday}:14" if match["coming"] else f"w{weekday}",)

    def _time(self, match: re.Match[str]) -> tuple[str, ...]:
        parts = match.groupdict()
        hour = self._small(parts["hour"]) if parts.get("hour") else 12
        minute = 30 if parts.get("half") else self._small(parts.get("minute"))
        if hour > 24 or minute > 59:
            return ()
        if hour > 12 or (parts.get("hour") or "").startswith("0"):
            hours = [hour + 12 * (bool(parts.get("pm")) and hour < 12)]
        elif parts.get("pm") or parts.get("am"):
            hours = [hour % 12 + 12 * bool(parts.get("pm"))]
        else:
            hours = [hour, (hour + 12) % 24]
        return tuple([str(each % 24 * 60 + minute) for each in hours])

    def _duration(self, match: re.Match[str]) -> tuple[str, ...]:
        parts = match.groupdict()
        count = float(self.numbers(parts["number"])[0]) if parts.get("number") else 0.0
        count = (count + 0.5 * bool(parts.get("half"))) or 1
        minutes = count * self._spelling.minutes_in[parts["unit"]]
        return (f"{minutes + self._small(parts.get('minute')):g}",)

    def _period(self, form: str) -> _Reader:
        def read(match: re.Match[str]) -> tuple[str, ...]:
            days = round(float(self._duration(match)[0]) / 1440) if "{n}" in form else 0
            return (form.format(n=days),)

        return read


def _without_redundant_weekdays(found: list[tuple[int, Value]]) -> list[tuple[int, Value]]:
    """In "Friday, March 14" the date is what counts."""
    dates = [at for at, value in found if value.kind == "date" and value.forms[0][0] not in "w+"]
    return [
        (at, value)
        for at, value in found
        if value.forms[0][0] != "w"
        or value.kind != "date"
        or all(abs(at - each) > 24 for each in dates)
    ]
