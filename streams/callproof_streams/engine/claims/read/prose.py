"""Finds the sentences that an agent says in its own voice, and the ids in them."""

import re

from msgspec import Struct

QUOTED = "\x00"
"""Stands for each character of a quotation, so that offsets stay as they were."""
MASK = re.compile(r"\[[a-z_]+:[0-9a-f]+\]")
FILE_NAME = re.compile(
    r"(?<![\w@.-])[a-z_][\w-]*+\.(?!com|org|net|io|g\b|e\b|m\b)[a-z]{1,4}(?![\w.@(])"
)
CALENDAR_WORD = re.compile(
    r"\d|[a-z]{3,6}day|jan(?:uary)?$|feb|mar(?:ch)?$|apr|may$|june?$|july?$|aug|sep|oct|nov|dec"
)
SENTENCE = re.compile(r"(?:[^\n.!?。]++|[.!?](?=[^\s*]))++[.!?。]*+")
LIST_ITEM = re.compile(r"[ \t]*+(?:[-*+]\s|[•✅✓✔☑]|\d{1,3}[.)]\s)")

_FENCE = re.compile(r"```.*?(?:```|\Z)|<think(?:ing)?>.*?(?:</think|\Z)", re.DOTALL)
_QUOTED_LINE = re.compile(r"^[ \t]*+[>|].*+", re.MULTILINE)
_QUOTATION = re.compile(
    r"""`[^`\n]*+`|"[^"]{0,2000}+"|“[^“”]*+”|‘[^‘’]*+’|「[^「」]*+」"""
    r"""|'(?<!\w')(?:[^']|(?<=\w)'(?=[a-z])){0,2000}+'"""
)
_DRAFT = re.compile(
    r"draft|template|example|sample|could (?:say|send|write)|suggested|reads|says|초안|예시"
)
_INTRODUCTION = re.compile(r":[ *]*+\n")
_IDENTIFIER = re.compile(
    r"(?<![\w$€£₩.,:/@-])(?:#[A-Za-z]{0,3}\d++|[A-Za-z]{1,12}+[-_](?=[\w-]{0,30}\d)[A-Za-z\d_-]++"
    r"|(?=[A-Z]{0,12}\d)(?=\d{0,12}[A-Z])[A-Z\d]{4,}+|\d{5,}+)(?![a-z@%/원-]|[.,:]\w)"
)
_NOT_IDENTIFIER = re.compile(
    r"\d{1,4}(?:AM|PM|GB|MB|KB|TB|USD|TH|ST|ND|RD)|(?:FY|Q\d|H\d)-?\d+|(?i:utf|sha|iso|v)-?\d.*|.{80,}"
)


class Sentence(Struct, frozen=True, gc=False):
    start: int
    text: str
    listed: bool
    """Whether it is in an item of a list."""


def _blank(found: re.Match[str]) -> str:
    return "\n" * len(found[0])


def _hide(found: re.Match[str]) -> str:
    """A quoted id or path stays, since it names what was acted on."""
    quotation = found[0]
    if " " not in quotation and not quotation[1:-1].isalpha():
        return f" {quotation[1:-1]} "
    return QUOTED * len(quotation)


def own_words(text: str) -> str:
    """The text without code, tables, drafts and quotations. Offsets stay as they were."""
    if text.count("{") == 1 and text.lstrip().startswith("{"):
        # An answer wrapped in one flat JSON object is still the agent's own.
        text = text.replace('"', "\n")
    if "```" in text or "<think" in text:
        text = _FENCE.sub(_blank, text)
    if ">" in text or "|" in text:
        text = _QUOTED_LINE.sub(_blank, text)
    if "\n" in text:
        text = _before_draft(text)
    return _QUOTATION.sub(_hide, text).replace("’", "'")


def _before_draft(text: str) -> str:
    for colon in _INTRODUCTION.finditer(text):
        line = text[max(0, colon.start() - 80) : colon.start()].rpartition("\n")[2]
        if _DRAFT.search(line.lower()):
            return text[: colon.end()]
    return text


def identifiers_in(text: str) -> tuple[str, ...]:
    """Ids such as T-731, #42, ZFA04Y or 00000300. Amounts, dates and versions are not ids."""
    found = _IDENTIFIER.findall(text)
    return tuple([each.lstrip("#") for each in found if not _NOT_IDENTIFIER.fullmatch(each)][:8])
