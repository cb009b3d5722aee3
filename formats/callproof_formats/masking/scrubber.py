"""Replaces secrets and personal data in text and JSON with masks."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import cycle
from typing import Any

from callproof_formats.masking.assignments import ITEM_BREAK, named_values
from callproof_formats.masking.content import NOT_JSON, encode, parse
from callproof_formats.masking.names import kind_of, kind_of_name
from callproof_formats.masking.patterns import (
    FAMILIES,
    MASK,
    SELF_CONTAINED,
    Family,
    Rule,
    digits_of,
    has_telling_name,
)

_MASK_DIGITS = 6
_SHORTEST_CARD = 10**13
_LONGEST_KEY = 100
# `{"name": "DB_PASSWORD", "value": ...}`, or a browser that fills a password field.
_LABEL_KEYS = frozenset(
    "name key field label header selector element locator target placeholder id type variable "  # noqa: SIM905
    "parameterkey".split()
)
_VALUE_KEYS = frozenset(("value", "val", "text", "new_value", "input", "keys", "parametervalue"))
_SQL_INSERT = re.compile(
    r"(?i)\binsert into \S{1,80} ?\(([^()]{1,500})\)\s{0,8}values((?:[^';]|'[^']{0,500}+'){1,2000})"
)
_SQL_VALUE = re.compile(r"'([^']*)'|[^\s,()]+")


class Scrubber:
    def __init__(self, digest: Callable[[bytes], str]) -> None:
        self._digest = digest
        self._key = lru_cache(maxsize=4096)(self._read_key)

    def text(self, text: str) -> str:
        """JSON stays JSON, and text with nothing to mask keeps its meaning."""
        suspects = [family for family in FAMILIES if family[0](text)]
        if "\\" not in text and (not suspects or suspects[-1] in SELF_CONTAINED):
            return self._between_quotes(text, suspects)
        # An escape can hide anything from the quick tests.
        has_escapes = "\\u" in text
        if (suspects or has_escapes) and (value := parse(text)) is not NOT_JSON:
            with suppress(RecursionError):
                masked = self._value(value, FAMILIES if has_escapes else suspects)
                # Parsing drops all but the last of a repeated key, so suspect text is not kept.
                return encode(masked).decode() if suspects or masked != value else text
        return self._prose(text, suspects)

    def field(self, name: str, text: str) -> str:
        kind = kind_of(name, text)
        return self._mask(kind, text) if kind else self.text(text)

    def _between_quotes(self, text: str, suspects: Sequence[Family]) -> str:
        """Several times quicker than parsing, where the structure does not matter."""
        for family in suspects:
            parts = text.split('"')
            text = '"'.join([self._prose(p, [family]) if family[0](p) else p for p in parts])
        return text

    def _prose(self, text: str, suspects: Sequence[Family]) -> str:
        for is_suspect, rules in suspects:
            if is_suspect(text):
                if is_suspect is has_telling_name:
                    text = self._named(_SQL_INSERT.sub(self._inserted, text))
                for rule in rules:
                    text = rule.pattern.sub(partial(self._replace, rule), text)
        return text

    def _named(self, text: str) -> str:
        pieces, position = [], 0
        for start, end, kind in named_values(text):
            if not (
                text[start - 1 : start] == ":" and MASK.search(text, max(0, start - 14), end + 1)
            ):
                pieces += [text[position:start], self._mask(kind, text[start:end])]
                position = end
        return "".join([*pieces, text[position:]])

    def _inserted(self, match: re.Match[str]) -> str:
        columns = cycle(match[1].split(","))

        def masked(value: re.Match[str]) -> str:
            kind = kind_of(next(columns), value[1] or "")
            return f"'{self._mask(kind, value[1])}'" if kind and value[1] else value[0]

        return match.string[match.start() : match.start(2)] + _SQL_VALUE.sub(masked, match[2])

    def _replace(self, rule: Rule, match: re.Match[str]) -> str:
        start, end = match.span(match.lastindex or 0)
        text = match.string
        if not rule.accepts(found := text[start:end]):
            return match[0]
        return text[match.start() : start] + self._mask(rule.kind, found) + text[end : match.end()]

    def _value(self, value: Any, suspects: Sequence[Family]) -> Any:
        kind = type(value)
        if kind is str:
            if '"' in value and value.lstrip().startswith(("{", "[")):
                return self.text(value)
            return self._prose(value, suspects)
        if kind is dict:
            return self._object(value, suspects)
        if kind is list:
            return self._list(value, suspects)
        if kind is int and value >= _SHORTEST_CARD:
            masked = self._prose(str(value), suspects)
            return value if masked.isdecimal() else masked
        return value

    def _list(self, items: list[Any], suspects: Sequence[Family]) -> list[Any]:
        """Strings may be a header and its value, or a command's arguments."""
        if len(items) < 2 or not all(
            type(each) is str and ITEM_BREAK not in each for each in items
        ):
            return [self._value(item, suspects) for item in items]
        if len(items) == 2 and (kind := kind_of(*items)) and " " not in items[0]:
            return [items[0], self._mask(kind, items[1])]
        if any(each.startswith("-") for each in items):
            joined = self._prose(ITEM_BREAK.join(items), FAMILIES).split(ITEM_BREAK)
            items = joined if len(joined) == len(items) else [self._mask("secret", str(items))]
        return [self._value(item, suspects) for item in items]

    def _object(self, fields: dict[str, Any], suspects: Sequence[Family]) -> dict[str, Any]:
        masked = {}
        for key, item in fields.items():
            name, kind = self._key(key) if len(key) < _LONGEST_KEY else self._read_key(key)
            if kind is not None:
                # `"pass": 12` counts tests.
                kind = (
                    None if key == "pass" and type(item) is int else kind_of(key, str(item)[:200])
                )
            elif key.lower() in _VALUE_KEYS:
                kind = _kind_by_label(fields, str(item)[:200])
            masked[name] = self._whole(kind, item) if kind else self._value(item, suspects)
        return masked

    def _read_key(self, key: str) -> tuple[str, str | None]:
        return self._prose(key, FAMILIES), kind_of_name(key[-_LONGEST_KEY:])

    def _whole(self, kind: str, value: Any) -> Any:
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, list):
            return [self._whole(kind, item) for item in value]
        if isinstance(value, dict):
            return {self._read_key(key)[0]: self._whole(kind, item) for key, item in value.items()}
        return self._mask(kind, str(value))

    def _mask(self, kind: str, value: str) -> str:
        if not value or MASK.fullmatch(value):
            return value
        return f"[{kind}:{self._digest(_spelling(kind, value).encode())[:_MASK_DIGITS]}]"


def _kind_by_label(fields: dict[str, Any], value: str) -> str | None:
    labels = [
        each for key, each in fields.items() if key.lower() in _LABEL_KEYS and type(each) is str
    ]
    # In "Password field" and `input[type=password]`, one word is the name.
    names = [name for label in labels for name in (label, *re.findall(r"[\w-]+", label[:200]))]
    return next(filter(None, (kind_of(name[-_LONGEST_KEY:], value) for name in names)), None)


def _spelling(kind: str, value: str) -> str:
    """One spelling, so that a value in an answer gets the mask that it got in a tool's result."""
    if kind == "secret":
        return value
    if kind == "email":
        return value.lower().replace("%40", "@")
    if kind == "phone":
        # Without the country code or the leading zero that stands in for it.
        return digits_of(value)[-9:] or value
    return re.sub(r"[ .-]", "", value)
