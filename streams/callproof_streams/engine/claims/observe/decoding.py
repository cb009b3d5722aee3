"""A payload's value, from JSON or from the way Python prints a dict or a list."""

import re
from typing import Any

import msgspec

_decode = msgspec.json.Decoder().decode
_PYTHON = re.compile(
    r"""'((?:[^'\\]++|\\.)*+)'|"(?:[^"\\]++|\\.)*+"|\b(?:True|False|None|nan|NaN)\b|["'].*+""",
    re.DOTALL,
)
_LITERALS = {"True": "true", "False": "false", "None": "null", "nan": "null", "NaN": "null"}


def decode(text: str) -> dict[str, Any] | list[Any] | None:
    """None for prose, a bare scalar, or a value that was cut off."""
    text = text.strip()
    if not text.startswith(("{", "[")) or not text.endswith(("}", "]")):
        return None
    value = _parsed(text)
    return _parsed(_PYTHON.sub(_as_json, text)) if value is None else value


def _parsed(text: str) -> dict[str, Any] | list[Any] | None:
    try:
        value: dict[str, Any] | list[Any] = _decode(text)
    except (ValueError, RecursionError):
        return None
    return value


def _as_json(found: re.Match[str]) -> str:
    if found[1] is None:
        return _LITERALS.get(found[0], found[0])
    return '"' + found[1].replace("\\'", "'").replace('"', '\\"').replace("\\x", "\\u00") + '"'
