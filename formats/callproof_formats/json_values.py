"""Splits a file into JSON values, each with its line number, and reads on past a bad one."""

import json
import re
from collections.abc import Iterator
from io import TextIOWrapper
from typing import Any, BinaryIO, NamedTuple, TextIO

from callproof_formats.errors import InputError

MAX_VALUE_CHARS = 64 * 1024 * 1024
MAX_DEPTH = 100

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_NOT_UTF8 = re.compile("[\x00\udc80-\udcff]")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_BLANK = " \t\r\n\ufeff"


class Value(NamedTuple):
    line: int
    value: Any


class BadValue(NamedTuple):
    line: int
    cause: str


class _Line(NamedTuple):
    number: int
    indent: int
    text: str


def parse_json(text: str) -> Any:
    """Raises `InputError` for deep nesting, and another `ValueError` for what is not JSON."""
    too_deep = InputError(f"nested deeper than {MAX_DEPTH} levels")
    try:
        value = json.loads(text)
        if _ESCAPED_SURROGATE.search(text):
            # A program that cuts a string can leave half of an emoji, which UTF-8 cannot hold.
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except RecursionError:
        raise too_deep from None
    level: list[Any] = [[value]]
    for _ in range(MAX_DEPTH + 1):
        level = [
            child
            for node in level
            for child in (node.values() if isinstance(node, dict) else node)
            if isinstance(child, dict | list)
        ]
        if not level:
            return value
    raise too_deep


def read_values(file: BinaryIO) -> Iterator[Value | BadValue]:
    """Holds one value at a time."""
    block: list[_Line] = []
    depth = size = 0
    for line in _lines(TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape")):
        if block and _starts_anew(line, block):
            yield from _read_block(block)
            block = []
        if not block:
            if isinstance(found := _read([line]), Value):
                yield found
                continue
            depth = size = 0
        block.append(line)
        depth += _brackets_opened(line.text)
        size += len(line.text)
        if size > MAX_VALUE_CHARS and len(block) > 1:
            yield BadValue(block[0].number, f"{_too_long()}; the rest of the file is not read")
            return
        if depth <= 0 or size > MAX_VALUE_CHARS:
            yield from _read_block(block)
            block = []
    if block:
        yield from _read_block(block)


def _lines(file: TextIO) -> Iterator[_Line]:
    number = 0
    while text := file.readline(MAX_VALUE_CHARS + 2):
        number += 1
        rest = text
        while rest and not rest.endswith("\n"):
            rest = file.readline(MAX_VALUE_CHARS)
        if stripped := text.strip(_BLANK):
            yield _Line(number, text.index(stripped[0]), stripped)


def _brackets_opened(text: str) -> int:
    bare = _STRING.sub("", text)
    return bare.count("{") + bare.count("[") - bare.count("}") - bare.count("]")


def _starts_anew(line: _Line, block: list[_Line]) -> bool:
    """Whether the block was cut short: in JSON, a value follows only `[`, `,` or `:`."""
    return (
        line.text[0] in "{["
        and block[-1].text[-1] not in "[,:"
        and (len(block) == 1 or line.indent <= block[0].indent)
    )


def _read_block(block: list[_Line]) -> list[Value | BadValue]:
    found = _read(block)
    # A line of JSON Lines that was cut short takes the lines after it for its own.
    if isinstance(found, BadValue) and any(
        line.text[0] in "{[" and line.indent <= block[0].indent for line in block[1:]
    ):
        return [_read([line]) for line in block]
    return [found]


def _read(block: list[_Line]) -> Value | BadValue:
    first = block[0].number
    if len(block[0].text) > MAX_VALUE_CHARS:
        return BadValue(first, _too_long())
    for line in block:
        if _NOT_UTF8.search(line.text):
            return BadValue(line.number, "not UTF-8 text; save the file as UTF-8")
    try:
        return Value(first, parse_json("\n".join(line.text for line in block)))
    except json.JSONDecodeError as error:
        line = block[error.lineno - 1]
        cause = error.msg.removesuffix(" at")
        return BadValue(line.number, f"not JSON: {cause} at column {line.indent + error.colno}")
    except ValueError as error:
        return BadValue(first, str(error))


def _too_long() -> str:
    return f"one JSON value is longer than {MAX_VALUE_CHARS:,} characters"
