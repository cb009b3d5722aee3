"""Takes a copy of a tool's arguments or result, at a cost bounded by what can be kept."""

import dataclasses
from collections import UserList, deque
from collections.abc import ItemsView, KeysView, Mapping, ValuesView
from types import SimpleNamespace
from typing import Any

import msgspec

from callproof_formats.masking.content import CUT, Content, encode

MAX_CHARS = 1024 * 1024
_MAX_VALUES = 50_000
_MAX_DEPTH = 64
_SCALARS = frozenset((int, float, bool, type(None)))
_SMALL_VALUES = 200
_LISTS = (list, tuple, set, frozenset, deque, UserList, KeysView, ValuesView, ItemsView)


def snapshot(value: object) -> Content | None:
    """A copy that later changes to `value` cannot reach: text as it is, the rest as JSON."""
    if value is None or type(value) is str:
        return _shortened(value, MAX_CHARS) if value and len(value) > MAX_CHARS else value
    try:
        copy = value if _is_small(value) else _Copier().copy(value, 0)
        return copy if type(copy) is str and type(value) is bytes else encode(copy)
    except UnicodeEncodeError:
        return ascii(copy)
    except Exception:
        return f"<{type(value).__name__}>"


def _is_small(value: object) -> bool:
    """Most are, and need no copy before they are encoded."""
    values: list[Any] = [value]
    keys: list[str] = []
    chars = 0
    for each in values:
        kind = type(each)
        if kind is str:
            chars += len(each)
        elif kind is dict and len(values) + len(each) <= _SMALL_VALUES:
            keys += each
            values += each.values()
        elif kind is list and len(values) + len(each) <= _SMALL_VALUES:
            values += each
        elif kind not in _SCALARS:
            return False
    try:
        return chars + len("".join(keys)) <= MAX_CHARS
    except TypeError:
        return False


def _shortened(text: str, limit: int) -> str:
    """Whole lines of both ends: half of a secret matches no pattern."""
    head, tail = text[: limit * 3 // 4], text[len(text) - limit // 4 :]
    head = head.rpartition("\n")[0] or head.rpartition(" ")[0]
    return f"{head}{CUT}\n{tail.partition(chr(10))[2]}"


class _Copier:
    def __init__(self) -> None:
        self._chars, self._values = MAX_CHARS, _MAX_VALUES
        self._ancestors: set[int] = set()

    def copy(self, value: Any, depth: int) -> object:
        self._values -= 1
        if type(value) in _SCALARS:
            return value
        if isinstance(value, bytes | bytearray | memoryview):
            # As text, where masking can see into it, and never as base64.
            value = bytes(value[: self._chars + 1]).decode(errors="replace")
        if isinstance(value, str):
            limit = max(self._chars, 256)
            self._chars -= min(len(value), limit)
            return _shortened(value, limit) if len(value) > limit else str.__str__(value)
        if id(value) in self._ancestors or depth > _MAX_DEPTH:
            return "<cycle>"
        self._ancestors.add(id(value))
        try:
            return self._copy_parts(value, depth + 1)
        finally:
            self._ancestors.discard(id(value))

    def _copy_parts(self, value: Any, depth: int) -> object:
        if isinstance(value, _LISTS) and not hasattr(type(value), "_asdict"):
            items: list[object] = []
            for item in value:
                if self._values < 0 or self._chars < 0:
                    return [*items, CUT]
                items.append(self.copy(item, depth))
            return items
        if (members := _members_of(value)) is None:
            return self.copy(_as_scalar(value), depth)
        fields: dict[str, object] = {}
        for key, item in members.items():
            if self._values < 0:
                return fields | {CUT: None}
            fields[str(key)[:1024]] = self.copy(item, depth)
        return fields


def _members_of(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, BaseException):
        return {"error": f"{type(value).__name__}: {value}"}
    if isinstance(value, type):
        return None
    if isinstance(value, SimpleNamespace):
        return vars(value)
    if hasattr(type(value), "_asdict"):
        # A row's names say which of its values to mask.
        return dict(value._asdict())
    if hasattr(value, "model_dump"):
        try:
            dumped = value.model_dump(by_alias=True)
        except (ValueError, RecursionError):
            return dict(vars(value))
        return dumped if isinstance(dumped, Mapping) else {"root": dumped}
    if dataclasses.is_dataclass(value):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    names = getattr(value, "__struct_fields__", None) or [
        each.name for each in getattr(value, "__attrs_attrs__", ())
    ]
    return {name: getattr(value, name) for name in names} if names else None


def _as_scalar(value: object) -> object:
    """Dates, decimals and enums as JSON has them, and anything else by `str()`."""
    return msgspec.json.decode(encode(value))
