"""Finds values that a column's name gives away: in CSV, Markdown, a query's output or an INSERT."""

import re
from collections.abc import Iterator
from itertools import cycle

from callproof_formats.masking.finders import Span
from callproof_formats.masking.names import kind_of, kind_of_name

_INSERT = re.compile(
    r"(?i)\binsert into \S{1,80} ?\(([^()]{1,500})\)\s{0,8}values((?:[^';]|'[^']{0,500}+'){1,2000})"
)
_SQL_VALUE = re.compile(r"'([^']*)'|[^\s,()]+")
_LINE = re.compile(r"[^\r\n]+")
_CELLS = {
    each: re.compile(rf'(?:^|{re.escape(each)}) *+(?:"((?:[^"]|"")*+)"|([^{each}]*+))')
    for each in "|│\t,;"
} | {"  ": re.compile(r"(?:^|  ) *+((?:[^ ]| (?! ))++)")}
_HEADING = re.compile(r"[*`]*+(?!\d)[\w#-]{0,40}+(?: [\w./()-]{1,20}+){0,3}[*`]*+").fullmatch
_MAY_BE_TABLE = re.compile(r"""\s*+[|│].*|[\w\s"#*`./()|│,;-]++""").fullmatch
_RULE = re.compile(r"[\s|│+:=─┼├┤-]+").fullmatch
_NO_VALUE = re.compile(r"(?i)null|none|yes|no|true|false|n/a|\d{0,2}|\W+").fullmatch
# As often a test's column, a theme's or a way to sign in.
_AMBIGUOUS = re.compile(r"(?i)\W*(?:pass|tokens?|auth)\W*").fullmatch
_HAS_LETTER_AND_DIGIT = re.compile(r"(?=\d*+[^\W\d])\D*+\d").match
_MAX_HEADING_CHARS = 2000


def kind_in_column(name: str, value: str) -> str | None:
    if _NO_VALUE(value) or (_AMBIGUOUS(name) and not _HAS_LETTER_AND_DIGIT(value)):
        return None
    return kind_of(name, value)


def inserted_values(text: str) -> Iterator[Span]:
    for insert in _INSERT.finditer(text):
        values = _SQL_VALUE.finditer(text, *insert.span(2))
        for name, value in zip(cycle(insert[1].split(",")), values):
            if value[1] and (kind := kind_of(name, value[1])):
                yield (*value.span(1), kind)


def column_values(text: str) -> Iterator[Span]:
    """A table goes on for as long as its lines have as many cells as its heading."""
    lines = [line for line in _LINE.finditer(text) if not _RULE(line[0])]
    names: list[str] = []
    separator = ""
    for line in lines:
        cells = _cells(line, separator) if names else []
        if names and len(cells) == len(names):
            for name, (start, end) in zip(names, cells, strict=True):
                if kind := kind_in_column(name, text[start:end]):
                    yield start, end, kind
            continue
        names = []
        separator = next((each for each in _CELLS if each in line[0].lstrip()), "")
        if not separator or len(line[0]) > _MAX_HEADING_CHARS or not _MAY_BE_TABLE(line[0]):
            continue
        cells = _cells(line, separator)
        words = [text[start:end] for start, end in cells]
        filled = [cell for cell in cells if cell[0] < cell[1]]
        is_boxed = separator in "|│" and not words[0]
        if is_boxed and len(filled) == 2 and not _RULE(_line_after(line)):
            # A table on its side: `| Password | x |`.
            if kind := kind_in_column(*(text[start:end] for start, end in filled)):
                yield (*filled[1], kind)
        elif _is_heading(line[0], separator, words):
            names = words


def _is_heading(line: str, separator: str, words: list[str]) -> bool:
    if separator in ",;" and (f"{separator} " in line or line.endswith(separator)):
        return False
    return sum(map(bool, words)) > 1 and all(map(_HEADING, words)) and any(map(kind_of_name, words))


def _line_after(line: re.Match[str]) -> str:
    following = _LINE.search(line.string, line.end())
    return following[0] if following else ""


def _cells(line: re.Match[str], separator: str) -> list[tuple[int, int]]:
    # The space lets a first cell be empty.
    found = _CELLS[separator].finditer(f" {line[0]}")
    starts = ((line.start() - 1 + each.start(each.lastindex or 0), each) for each in found)
    return [(start, start + len(each[each.lastindex or 0].rstrip())) for start, each in starts]
