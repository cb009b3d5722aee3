"""Replaces secrets and personal data in text and JSON with masks."""

import html
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any
from urllib.parse import unquote

from callproof_formats.masking.assignments import ITEM_BREAK
from callproof_formats.masking.content import NOT_JSON, encode, parse
from callproof_formats.masking.families import FAMILIES, SELF_CONTAINED, Family, has_telling_name
from callproof_formats.masking.finders import Span
from callproof_formats.masking.names import kind_of, kind_of_name
from callproof_formats.masking.personal import digits_of
from callproof_formats.masking.tables import kind_in_column

_MASK = re.compile(r"\[[a-z_]+:[0-9a-f]{6,32}\]")
_MASK_DIGITS = 6
_SHORTEST_CARD = 10**13
_LONGEST_KEY = 100
_MAX_LABELS = 32
# `{"name": "DB_PASSWORD", "value": ...}`, or a browser that fills a password field.
_LABEL_KEYS = frozenset(
    "name key field label header selector element locator target placeholder id type variable "  # noqa: SIM905
    "css xpath question".split()
)
_IS_VALUE_KEY = re.compile(r"(?i).*values?|val|v|default").fullmatch
_IS_RANDOM_ID = re.compile(r"(?=[\w-]{16,}+$)(?:\D*+\d){3}").match
_TYPED_KEYS = frozenset(("text", "input", "keys", "answer"))
_COLUMN_KEYS = ("columns", "headers", "header", "fields", "cols", "column_names")
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")
_ESCAPED = re.compile(r"%(?:2[027]|3[adAD])|&(?:quot|lt|apos|#\w{2,3});|\x1b\[")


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
        if _ESCAPED.search(text) and has_telling_name(text):
            return "\n".join(map(self._unescaped, self._as_written(text, suspects).split("\n")))
        return self._as_written(text, suspects)

    def _unescaped(self, line: str) -> str:
        """A line keeps its escapes and colours unless they hide something."""
        if not _ESCAPED.search(line):
            return line
        plain = html.unescape(unquote(_COLOUR.sub("", line)))
        return line if (masked := self._as_written(plain, FAMILIES)) == plain else masked

    def _as_written(self, text: str, suspects: Sequence[Family]) -> str:
        for is_suspect, finders in suspects:
            if is_suspect(text):
                for find in finders:
                    text = self._masked_at(text, find(text))
        return text

    def _masked_at(self, text: str, spans: Iterator[Span]) -> str:
        pieces, position = [], 0
        for start, end, kind in spans:
            if not _is_in_mask(text, start):
                pieces += [text[position:start], self._mask(kind, text[start:end])]
                position = end
        return "".join([*pieces, text[position:]]) if pieces else text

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
        if len(items) > 1 and type(items[0]) is list and not _is_named_pair(items[0]):
            items = [items[0], *self._rows(items[0], items[1:])]
        if len(items) < 2 or not all(
            type(each) is str and ITEM_BREAK not in each for each in items
        ):
            return [self._value(item, suspects) for item in items]
        if _is_named_pair(items) and (kind := kind_of(*items)):
            return [items[0], self._mask(kind, items[1])]
        if any(each.startswith("-") for each in items):
            joined = self._prose(ITEM_BREAK.join(items), FAMILIES).split(ITEM_BREAK)
            items = joined if len(joined) == len(items) else [self._mask("secret", str(items))]
        return [self._value(item, suspects) for item in items]

    def _object(self, fields: dict[str, Any], suspects: Sequence[Family]) -> dict[str, Any]:
        masked = {}
        columns = next((fields[key] for key in _COLUMN_KEYS if key in fields), None)
        # Kubernetes's secrets, and a browser's cookies.
        holds_secret = fields.get("kind") == "Secret" or "httpOnly" in fields
        for key, item in fields.items():
            if type(columns) is list and type(item) is list and item is not columns:
                item = self._rows(columns, item)
            name, kind = self._key(key) if len(key) < _LONGEST_KEY else self._read_key(key)
            if kind is not None:
                # `"pass": 12` counts tests.
                kind = (
                    None if key == "pass" and type(item) is int else kind_of(key, str(item)[:200])
                )
            elif holds_secret and key in ("data", "stringData", "value"):
                kind = "secret"
            if not kind and (key.lower() in _TYPED_KEYS or _IS_VALUE_KEY(key[-_LONGEST_KEY:])):
                kind = _kind_by_label(fields, key, item)
            masked[name] = self._whole(kind, item) if kind else self._value(item, suspects)
        return masked

    def _rows(self, columns: list[Any], rows: list[Any]) -> list[Any]:
        names: list[Any] = [each.get("name") if type(each) is dict else each for each in columns]
        if not all(type(name) is str and len(name) < _LONGEST_KEY for name in names):
            return rows

        def cell(name: str, value: Any) -> Any:
            kind = kind_of_name(name) and kind_in_column(name, str(value)[:200])
            return self._whole(kind, value) if kind else value

        return [
            [*map(cell, names, row)] if type(row) is list and len(row) == len(names) else row
            for row in rows
        ]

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
        if not value or _MASK.fullmatch(value):
            return value
        return f"[{kind}:{self._digest(_spelling(kind, value).encode())[:_MASK_DIGITS]}]"


def _is_in_mask(text: str, at: int) -> bool:
    opening = text.rfind("[", max(0, at - 14), at)
    return opening >= 0 and (mask := _MASK.match(text, opening)) is not None and mask.end() > at


def _is_named_pair(items: list[Any]) -> bool:
    name = items[0] if len(items) == 2 else None
    return type(name) is str and " " not in name and kind_of_name(name[-_LONGEST_KEY:]) is not None


def _kind_by_label(fields: dict[str, Any], key: str, item: Any) -> str | None:
    """Any one word beside a `value` may name it."""
    value, is_value = str(item)[:200], type(item) in (str, list) and key.lower() not in _TYPED_KEYS
    labels = [
        each
        for other, each in islice(fields.items(), _MAX_LABELS)
        if type(each) is str
        and other != key
        and not _IS_RANDOM_ID(each)
        and (other.lower() in _LABEL_KEYS or (is_value and " " not in each))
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
