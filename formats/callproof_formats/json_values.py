"""Splits a file into JSON values, each with its line number, and reads on past a bad one."""

import json
import re
from collections.abc import Iterator, Mapping
from io import TextIOWrapper
from typing import Any, BinaryIO, NamedTuple, TextIO

from callproof_formats.errors import InputError

MAX_VALUE_CHARS = 64 * 1024 * 1024
MAX_VALUE_ITEMS = 2_000_000
MAX_DEPTH = 100

_CHUNK_CHARS = 64 * 1024
_WHOLE_ARRAY_CHARS = 1024 * 1024
"""A longer array is read entry by entry."""
_LONGEST_TOKEN = len(r"\ud83d\ude00")

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_BLANK = re.compile("[ \t\n\ufeff]*")
_OPENING_LINE = re.compile(r"\n([ \t\ufeff]*+)[{\[]")
_BRACE = re.compile("[{}]")
_NOT_UTF8 = re.compile("[\x00\udc80-\udcff]")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(
    r"\\(?:(u[dD][89abAB]..\\u[dD][c-fC-F]..|[^u]|u(?![dD][89a-fA-F]))|u[0-9a-fA-F]{4})"
)
_decode = json.JSONDecoder().raw_decode


class Value(NamedTuple):
    line: int
    value: Any
    position: int | None = None
    """In the array that holds it."""
    lines: Mapping[int, int] = {}
    """Where each object in it opens, by its `id`. Empty for a value on one line."""


class BadValue(NamedTuple):
    line: int
    cause: str
    is_unfinished: bool = False
    """It is the last line, and breaks off: its program may still be writing."""


class LimitError(InputError):
    """The input may be well formed, and is too large."""


def parse_json(text: str) -> Any:
    """Raises `InputError` past a limit, and another `ValueError` for what is not JSON."""
    _check_items(text)
    try:
        value = json.loads(_without_lone_surrogates(text))
    except RecursionError:
        raise _too_deep() from None
    _check_depth(text, value)
    return value


def read_values(file: BinaryIO) -> Iterator[Value | BadValue]:
    """Holds one value at a time. An array that is not empty gives its entries."""
    text = TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape")
    try:
        yield from _Scanner(text).values()
    finally:
        if not file.closed:
            text.detach()


class _Scanner:
    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._text = ""
        self._at = 0
        self._line = 1
        self._column = 0
        self._is_all_read = False

    def values(self) -> Iterator[Value | BadValue]:
        while opening := self._next_character():
            try:
                found = self._value(_WHOLE_ARRAY_CHARS if opening == "[" else None)
            except ValueError as error:
                is_whole_file = isinstance(error, LimitError) and self._spans_lines()
                yield self._bad(error, ends_reading=is_whole_file)
                if is_whole_file:
                    return
                self._skip_bad_value()
                continue
            if found is None:
                try:
                    yield from self._entries()
                except ValueError as error:
                    yield self._bad(error, ends_reading=True)
                    return
            elif found.value and isinstance(found.value, list):
                for position, entry in enumerate(found.value):
                    line = found.lines.get(id(entry), found.line)
                    yield Value(line, entry, position, found.lines)
            else:
                yield found

    def _entries(self) -> Iterator[Value]:
        position, mark = 0, self._text[self._at]
        while mark != "]":
            self._move_to(self._at + 1)
            if self._next_character() == "]" and not position:
                break
            if found := self._value():
                yield found._replace(position=position)
            position, mark = position + 1, self._next_character()
            if mark not in (",", "]"):
                raise json.JSONDecodeError("Expecting ',' delimiter", self._text, self._at)
        self._move_to(self._at + 1)

    def _value(self, give_up_chars: int | None = None) -> Value | None:
        """The value that starts here, or None once it is longer than `give_up_chars`."""
        while True:
            try:
                value, end = _decode(self._text, self._at)
                if end < len(self._text) or self._is_all_read:
                    break
            except json.JSONDecodeError as error:
                if self._is_all_read or not _breaks_off(error):
                    raise
            except RecursionError:
                raise _too_deep() from None
            held = len(self._text) - self._at
            if give_up_chars and held > give_up_chars:
                return None
            _check_size(self._text[self._at :])
            self._read_more(max(_CHUNK_CHARS, held // 2))
        written = self._text[self._at : end]
        _check_size(written)
        _check_depth(written, value)
        if not written.isascii() and _NOT_UTF8.search(written):
            raise json.JSONDecodeError("", self._text, end)
        mended = _without_lone_surrogates(written)
        lines: dict[int, int] = {}
        if "\n" in written:
            value, lines = _with_lines(mended, self._line)
        elif mended is not written:
            value = json.loads(mended)
        found = Value(self._line, value, None, lines)
        self._move_to(end)
        return found

    def _bad(self, error: ValueError, *, ends_reading: bool) -> BadValue:
        rest = "; the rest of the file is not read" if ends_reading else ""
        if not isinstance(error, json.JSONDecodeError):
            return BadValue(self._line, f"{error}{rest}")
        text, start, at = self._text, self._at, error.pos
        is_unfinished = self._is_all_read and _is_unfinished_line(error, start)
        if not is_unfinished and (foreign := _NOT_UTF8.search(text, start, at + 1)):
            line = self._line + text.count("\n", start, foreign.start())
            return BadValue(line, f"not UTF-8 text; save the file as UTF-8{rest}")
        cause = error.msg.removesuffix(" at")
        # A line of JSON Lines that was cut short takes the lines after it for its own.
        following = _OPENING_LINE.finditer(text, start, at + 1)
        if any(len(each[1]) <= self._column for each in following):
            at, cause = text.index("\n", start), "the line breaks off"
        breaks = text.count("\n", start, at)
        column = at - text.rfind("\n", start, at) if breaks else self._column + at - start + 1
        return BadValue(
            self._line + breaks, f"not JSON: {cause} at column {column}{rest}", is_unfinished
        )

    def _spans_lines(self) -> bool:
        """Whether the value's first line is only an opening, as in an indented document."""
        end = self._text.find("\n", self._at, self._at + 80)
        return end >= 0 and self._text[self._at : end].rstrip().endswith(("{", "["))

    def _skip_bad_value(self) -> None:
        """Goes to the next line that opens a value, and is no part of this one."""
        deepest = self._column if self._spans_lines() else MAX_VALUE_CHARS
        while True:
            for opening in _OPENING_LINE.finditer(self._text, self._at):
                if len(opening[1]) <= deepest:
                    self._move_to(opening.end() - 1)
                    return
            if self._is_all_read:
                self._move_to(len(self._text))
                return
            self._move_to(max(self._at, len(self._text) - 256))
            self._read_more(_CHUNK_CHARS)

    def _next_character(self) -> str:
        """Skips blanks. Empty at the end of the file."""
        while True:
            if blank := _BLANK.match(self._text, self._at):
                self._move_to(blank.end())
            if self._at < len(self._text) or self._is_all_read:
                return self._text[self._at : self._at + 1]
            self._read_more(_CHUNK_CHARS)

    def _move_to(self, end: int) -> None:
        if breaks := self._text.count("\n", self._at, end):
            self._line += breaks
            self._column = end - self._text.rfind("\n", self._at, end) - 1
        else:
            self._column += end - self._at
        self._at = end

    def _read_more(self, chars: int) -> None:
        # To the end of a line where that is near, so that most values are parsed once.
        more = self._file.read(chars) + self._file.readline(4 * _CHUNK_CHARS)
        self._text, self._at = self._text[self._at :] + more, 0
        self._is_all_read = not more


def _breaks_off(error: json.JSONDecodeError) -> bool:
    return error.msg.startswith("Unterminated") or error.pos > len(error.doc) - _LONGEST_TOKEN


def _is_unfinished_line(error: json.JSONDecodeError, start: int) -> bool:
    return error.doc.startswith("{", start) and _breaks_off(error) and "\n" not in error.doc[start:]


def _with_lines(text: str, first_line: int) -> tuple[Any, dict[int, int]]:
    closed: list[Any] = []

    def note(each: Any) -> Any:
        closed.append(each)
        return each

    value = json.loads(text, object_hook=note)
    bare, objects, opened, lines = _STRING.sub("", text), iter(closed), [], {}
    line, at = first_line, 0
    for brace in _BRACE.finditer(bare):
        if brace[0] == "{":
            line, at = line + bare.count("\n", at, brace.start()), brace.start()
            opened.append(line)
        else:
            lines[id(next(objects))] = opened.pop()
    return value, lines


def _without_lone_surrogates(text: str) -> str:
    """A program that cuts a string can leave half of an emoji, which UTF-8 cannot hold."""
    if not _ESCAPED_SURROGATE.search(text):
        return text
    return _ESCAPE.sub(lambda escape: escape[0] if escape[1] else "?", text)


def _check_size(text: str) -> None:
    if len(text) > MAX_VALUE_CHARS:
        raise LimitError(f"one JSON value is longer than {MAX_VALUE_CHARS:,} characters")
    _check_items(text)


def _check_items(text: str) -> None:
    """On the text, since a parsed item takes some thirty times the room of a written one."""

    def are_too_many(written: str) -> bool:
        return sum(map(written.count, ",{[")) > MAX_VALUE_ITEMS

    if len(text) <= MAX_VALUE_ITEMS or not are_too_many(text):
        return
    bare, strings = _STRING.subn("", text, count=2 * MAX_VALUE_ITEMS)
    if strings == 2 * MAX_VALUE_ITEMS or are_too_many(bare):
        raise LimitError(f"one JSON value holds more than {MAX_VALUE_ITEMS:,} items")


def _check_depth(text: str, value: Any) -> None:
    if text.count("{") + text.count("[") <= MAX_DEPTH:
        return
    level: list[Any] = [[value]]
    for _ in range(MAX_DEPTH + 1):
        level = [
            child
            for node in level
            for child in (node.values() if isinstance(node, dict) else node)
            if isinstance(child, dict | list)
        ]
        if not level:
            return
    raise _too_deep()


def _too_deep() -> LimitError:
    return LimitError(f"nested deeper than {MAX_DEPTH} levels")
