"""Arguments and results as JSON: a canonical form, and cutting to size."""

import json
import re
from collections.abc import Mapping
from itertools import islice
from typing import Any

import msgspec

Content = str | bytes
"""Text, or a snapshot of an object as JSON."""

CUT = "…[cut]"
NOT_JSON: Any = object()

_SURROGATE = re.compile("[\ud800-\udfff]")
# Half of a secret matches no pattern, so a cut takes the last word or number with it.
_LAST_WORD_REVERSED = re.compile(r"[\d ().+-]{0,24}[!#-&(-+\--z|~]{0,256}")


def _plain(value: object) -> object:
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return value.model_dump(mode="json", by_alias=True, fallback=str)
    if isinstance(value, Mapping):
        return dict(value)
    return str.__str__(value) if isinstance(value, str) else str(value)


def _number(literal: str) -> float:
    number = float(literal)
    return int(number) if number.is_integer() else number


encode = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number").encode
canonical = msgspec.json.Encoder(order="sorted").encode
# A model's 5 is an executor's 5.0.
_decode = msgspec.json.Decoder(float_hook=_number).decode


def as_text(content: object) -> str:
    """Bytes are taken for a snapshot. Other values must be JSON's own."""
    if not isinstance(content, str | bytes):
        try:
            content = encode(content)
        except UnicodeEncodeError:  # A lone surrogate.
            content = json.dumps(content, default=str)
    if isinstance(content, bytes):
        return content.decode(errors="replace")
    return content if content.isascii() else _SURROGATE.sub("\ufffd", content)


def parse(text: Content) -> Any:
    """The JSON value, or `NOT_JSON`."""
    try:
        return _decode(text)
    except (ValueError, RecursionError):
        return NOT_JSON


def cut(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    kept = text[: max(limit - len(CUT), 0)]
    last_word = _LAST_WORD_REVERSED.match(kept[:-300:-1])
    return kept[: len(kept) - (last_word.end() if last_word else 0)] + CUT


def shrink(value: Any, limit: int) -> Any:
    """Shortens the longest strings and collections until the JSON fits."""
    items = limit // 16
    shorter = value
    while len(encode(shorter)) > limit:
        shorter = _trim(value, items)
        if not items:
            break
        items //= 2
    return shorter


def _trim(value: Any, items: int) -> Any:
    if isinstance(value, str):
        limit = max(items * 12, 64)
        tail = value[-limit // 4 :].partition("\n")[2] if len(value) > limit > 4096 else ""
        return f"{cut(value, limit - len(tail))}\n{tail}" if tail else cut(value, limit)
    if isinstance(value, list):
        kept = [_trim(item, items) for item in value[:items]]
        return [*kept, CUT] if len(value) > items else kept
    if isinstance(value, dict):
        fields = {key: _trim(item, items) for key, item in islice(value.items(), items * 8)}
        return fields | {CUT: None} if len(value) > items * 8 else fields
    return value
