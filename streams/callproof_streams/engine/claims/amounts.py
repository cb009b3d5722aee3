"""Whether a stated number is one that was seen, or follows from those by simple arithmetic."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import accumulate, combinations

from callproof_streams.engine.claims.model import Value

_MAX_TERMS = 24
_MAX_MULTIPLE = 12
# Percentages, other units of size and time, and a 0-255 scale.
_CONVERSIONS = (100.0, 1000.0, 1024.0, 60.0, 3600.0, 2.55, 1.609344, 2.20462, 1e6, 1e9)


@lru_cache(maxsize=256)
def _tolerance(form: str, role: str) -> float:
    """It may be rounded to the digits that it shows."""
    exponent = Decimal(form).as_tuple().exponent
    step = 10.0 ** (exponent if isinstance(exponent, int) else 0)
    return abs(float(form)) * 0.1 + step if role == "about" else step * 0.505


def is_among(value: Value, numbers: Iterable[float]) -> bool:
    readings = [(float(form), _tolerance(form, value.role)) for form in value.forms]
    ordered = sorted(numbers)
    return any(_has_near(ordered, stated, slack) for stated, slack in readings)


def _has_near(ordered: list[float], stated: float, slack: float) -> bool:
    at = bisect_left(ordered, stated - slack)
    return at < len(ordered) and ordered[at] <= stated + slack


def is_derived(value: Value, amounts: Sequence[float], counts: Sequence[float]) -> bool:
    """Whether it is among `derived`. It scales the one value, and not the many sums."""
    ordered = sorted(derived(amounts))
    multiples = _multiples(counts)
    return any(
        _has_near(ordered, float(form) * factor, _tolerance(form, value.role) * factor)
        for form in value.forms
        for factor in (1, *multiples, *[1 / each for each in multiples])
    )


def _multiples(counts: Sequence[float]) -> set[float]:
    return {each for each in counts if 1 < each <= _MAX_MULTIPLE}


def with_minor_units(numbers: Sequence[float]) -> list[float]:
    return [*numbers, *[each / 100 for each in numbers if each >= 100 and each.is_integer()]]


def converted(numbers: Sequence[float]) -> Iterator[float]:
    for each in numbers:
        yield from (each * 1.8 + 32, (each - 32) / 1.8, each - 273.15)
        for factor in _CONVERSIONS:
            yield from (each * factor, each / factor)


def derived(amounts: Sequence[float], counts: Sequence[float] = ()) -> list[float]:
    """Sums of neighbours, sums and differences of two, and each of those so many times over."""
    amounts = amounts[:_MAX_TERMS]
    plain = list(amounts)
    for start in range(len(amounts) - 1):
        plain += accumulate(amounts[start:])
    pairs = list(combinations(dict.fromkeys(amounts), 2))
    plain += [one + other for one, other in pairs]
    plain += [abs(one - other) for one, other in pairs]
    multiples = _multiples(counts)
    return plain + [
        n for count in multiples for each in plain for n in (each * count, each / count)
    ]
