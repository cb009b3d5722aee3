"""What a model was given besides results, as values: a system prompt is never kept as text."""

import re
from datetime import date

MAX_GIVEN = 512
INCOMPLETE = "…"

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_VALUE = re.compile(
    r"https?://([^\s<>()\[\]\"'?#]{1,120})|\[(\w{1,12}:[0-9a-f]{4,32})\]"
    r"|(?<![\w.-])((?=[\w-]{0,20}\d)[\w-]{1,24}+(?:[.,:]\d{1,8}){0,4})(?![\w-])",
    re.ASCII,
)
# "Calendar:", `"orders":`, `<orders>` and "no meetings" say that such data was given.
_LABEL = re.compile(
    r"(?<!\w)([a-z]{3,20})(?:[\"'*]{0,2}(?: for| on| today|\s?\()[^\n:.]{0,30})?[\"'*]{0,2}:(?!//)"
    r"|<([a-z]{3,20})|^#+ (?:\w+ )?([a-z]{3,20})|\bno (?:\w+ing |new |open )?([a-z]{3,20})",
    re.MULTILINE,
)
_TODAY = re.compile(
    r"(?:\btoday|current (?:date|time)|\bdate:|\bnow\b"
    r"|\bhoy\b|\bhoje\b|\bheute\b|aujourd|今日|今天|오늘)"
    r"[^\n\d]{0,32}?(?:(?P<y>\d{4})\D{1,2}(?P<m>\d\d?)\D{1,2}(?P<d>\d\d?)"
    r"|(?:(?P<day>\d\d?)\w{0,2} )?(?P<month>[a-z]{3})[a-z]{0,6}\.? "
    r"(?:(?P<then>\d\d?)\w{0,2},? )?(?P<year>\d{4}))"
)


def given_values(text: str) -> list[str]:
    """Numbers, ids, dates and addresses; `label:WORD`; `today:DATE`; and `INCOMPLETE` if capped.

    `text` must be masked already.
    """
    text = text.lower()
    values = dict.fromkeys(["".join(found).rstrip(".,/") for found in _VALUE.findall(text)])
    labels = dict.fromkeys([f"label:{''.join(found)}" for found in _LABEL.findall(text)])
    kept = [*_today(text), *values, *labels]
    return kept if len(kept) <= MAX_GIVEN else [*kept[:MAX_GIVEN], INCOMPLETE]


def _today(text: str) -> list[str]:
    for found in _TODAY.finditer(text):
        try:
            month = int(found["m"]) if found["m"] else _MONTHS.index(found["month"]) + 1
            day = int(found["d"] or found["day"] or found["then"] or 0)
            return [f"today:{date(int(found['y'] or found['year']), month, day)}"]
        except ValueError:
            continue
    return []
