"""Finds the sentences that an agent says in its own voice, and the ids in them."""

import re
from collections.abc import Iterator

from msgspec import Struct

QUOTED = "\x00"
"""Stands for each character of a quotation, so that offsets stay as they were."""

_BLOCK = re.compile(
    r"```.*?(?:```|\Z)|^[ \t]*+[>|][^\n]*+|<think(?:ing)?>.*?(?:</think|\Z)", re.S | re.M
)
_QUOTATION = re.compile(
    r"""`[^`\n]*+`|"[^"]{0,2000}+"|“[^“”]*+”|‘[^‘’]*+’|「[^「」]*+」"""
    r"""|'(?<!\w')(?:[^']|(?<=\w)'(?=[a-z])){0,2000}+'"""
)
_DRAFT = re.compile(
    r"(?:draft|template|example|sample|could (?:say|send|write)|suggested|reads|says|초안|예시)"
    r"[^\n:]{0,80}:[ *]*\n"
)
_SENTENCE = re.compile(r"(?:[^\n.!?。]++|[.!?](?=[^\s*]))++[.!?。]*+")
_BULLET = re.compile(r"\s*+(?:[-*•+✅✓✔☑]|\d+\))")
_IDENTIFIER = re.compile(
    r"(?<![\w$€£₩.,:/@-])(?:#[A-Za-z]{0,3}\d++|[A-Za-z]{1,12}+[-_](?=[\w-]{0,30}\d)[A-Za-z\d_-]++"
    r"|(?=[A-Z]{0,12}\d)(?=\d{0,12}[A-Z])[A-Z\d]{4,}+|\d{5,}+)(?![a-z@%/원-]|[.,:]\d)"
)
_NOT_IDENTIFIER = re.compile(
    r"\d{1,4}(?:AM|PM|GB|MB|KB|TB|USD|TH|ST|ND|RD)|(?i:utf|sha|iso|v)-?\d.*"
)
MASK = re.compile(r"\[[a-z_]+:[0-9a-f]+\]")


class Sentence(Struct, frozen=True, gc=False):
    start: int
    text: str
    listed: bool
    """Whether it is an item of a list."""


def _blank(found: re.Match[str]) -> str:
    return "\n" * len(found[0])


def _hide(found: re.Match[str]) -> str:
    quotation = found[0]
    if " " not in quotation and not quotation[1:-1].isalpha():
        return f" {quotation[1:-1]} "
    return QUOTED * len(quotation)


def own_words(text: str) -> str:
    """The text, at the same length, without code, tables, drafts and quotations."""
    if text.lstrip().startswith("{") and text.count("{") == 1:
        # An answer wrapped in one flat JSON object is still the agent's own.
        text = text.replace('"', "\n")
    if "```" in text or ">" in text or "|" in text:
        text = _BLOCK.sub(_blank, text)
    if ":" in text and "\n" in text and (draft := _DRAFT.search(text)):
        text = text[: draft.end()]
    return _QUOTATION.sub(_hide, text).replace("’", "'")


def sentences(text: str) -> Iterator[Sentence]:
    numbered = False
    for found in _SENTENCE.finditer(text):
        sentence = found[0]
        yield Sentence(found.start(), sentence, numbered or _BULLET.match(sentence) is not None)
        numbered = len(sentence) < 6 and sentence.strip(" .").isdecimal()


def identifiers_in(text: str) -> tuple[str, ...]:
    """Ids such as T-731, #42, ZFA04Y or 00000300. Amounts, dates and versions are not ids."""
    found = _IDENTIFIER.findall(text)
    return tuple([each.lstrip("#") for each in found if not _NOT_IDENTIFIER.fullmatch(each)][:8])
