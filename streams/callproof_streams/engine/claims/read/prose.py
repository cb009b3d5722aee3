"""Finds the sentences that an agent says in its own voice, and the ids in them."""

import re

from msgspec import Struct

QUOTED = "\x00"
"""Stands for each character of a quotation, so that offsets stay as they were."""
MASK = re.compile(r"\[[a-z_]+:[0-9a-f]+\]")
FILE_NAME = re.compile(
    r"(?<![\w@.-])[a-z_][\w-]*+\.(?!com|org|net|io|g\b|e\b|m\b)[a-z]{1,4}(?![\w.@(])", re.ASCII
)
# A full stop does not end one in "3 p.m. today", nor in a date such as "12. Januar".
SENTENCE = re.compile(
    r"(?:[^\n.!?。！？]++|[.!?](?=[^\s*])|(?<=[ap]\.m)\.(?= [a-z])"
    r"|(?<=\d)\.(?= (?:Jan|Feb|Mär|Apr|Mai|Ju[nl]|Aug|Sep|Okt|Nov|Dez)))++[.!?。！？]*+"
)
LIST_ITEM = re.compile(r"[ \t]*+(?:[-*+]\s|[•✅✓✔☑]|\d{1,3}[.)]\s)")
CHECK_MARK = re.compile(r"[✅✓✔☑]|\[x\]")
COMMIT_HASH = re.compile(r"(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,40}")

_FENCE = re.compile(r"```.*?(?:```|\Z)|<think(?:ing)?>.*?(?:</think|\Z)", re.DOTALL)
_QUOTED_LINE = re.compile(r"^[ \t]*+(?:>|[-*] \[ \]).*+", re.MULTILINE)
_QUOTATION = re.compile(
    r"""`[^`\n]*+`|"[^"]{0,2000}+"|“[^“”]*+”|‘[^‘’]*+’|「[^「」]*+」|«[^«»]*+»|„[^„“”]*+[“”]"""
    r"""|'(?<!\w')(?:[^']|(?<=\w)'(?=[a-z])){0,2000}+'|~~[^~\n]++~~"""
)
_EMPHASIS = re.compile(
    r"</?(?:b|i|u|em|strong|span|mark|a|code)\b[^<>]{0,200}>|(?<!\w)_{1,2}(?=[^\W_])"
    r"|(?<=[^\W_]|[.!])_{1,2}(?!\w)|&nbsp;"
)
_BLOCK_TAG = re.compile(r"</?(?:p|br|li|ul|ol|div|h\d|response|answer|message)\b[^<>]{0,200}>")
_JSON_START = re.compile(r'\s*+(?:```(?:json)?\s*+)?\{\s*+"')
_REPLY_MEMBER = re.compile(
    r'"\w{0,20}?(?:message|answer|response|reply|text|content|summary|output|action_input)"'
    r'\s?:\s*+"((?:[^"\\]++|\\.)*+)',
    re.IGNORECASE,
)
_INTRODUCTION = re.compile(r"[:：][ *]*+\n")
_IDENTIFIER = re.compile(
    r"(?<![\w$€£₩¥.,:/@-])(?:#[A-Za-z]{0,3}\d++|[A-Za-z]{1,12}+[-_](?=[\w-]{0,30}\d)[A-Za-z\d_-]++"
    rf"|{COMMIT_HASH.pattern}(?!\w)"
    r"|(?=[A-Z]{0,12}\d)(?=\d{0,12}[A-Z])[A-Z\d]{4,}+|\d{5,}+)(?![a-z@%/원円元-]|[.,:]\w|\s?€)",
    re.ASCII,
)
_NOT_IDENTIFIER = re.compile(
    r"\d{1,4}(?:AM|PM|GB|MB|KB|TB|USD|TH|ST|ND|RD)|(?:FY|Q\d|H\d)-?\d+|(?i:utf|sha|iso|v)-?\d.*|.{80,}"
)
_PLAIN_SPACES = str.maketrans("’\u202f\u00a0\u2009\u2011", "'   -")


class Sentence(Struct, frozen=True, gc=False):
    start: int
    text: str
    listed: bool = False
    """Whether it is in an item of a list."""
    ticked: bool = False
    """Whether that item has a check mark."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def lower(text: str) -> str:
    """A few letters grow when lower-cased, which would shift every offset."""
    lowered = text.lower()
    return lowered if len(lowered) == len(text) else "".join([each.lower()[0] for each in text])


def _breaks(found: re.Match[str]) -> str:
    return "\n" * len(found[0])


def _hide(found: re.Match[str]) -> str:
    """A quoted id or path stays, since it names what was acted on."""
    quotation = found[0]
    if " " not in quotation and not quotation[1:-1].isalpha():
        return f" {quotation[1:-1]} "
    return QUOTED * len(quotation)


def without_markup(text: str) -> str:
    """The text without code, markup and quoted lines. Offsets stay as they were."""
    if _JSON_START.match(text):
        text = _reply_in_json(text)
    if "```" in text or "<think" in text:
        text = _FENCE.sub(_breaks, text)
    if "<" in text or "_" in text or "&" in text:
        text = _EMPHASIS.sub(lambda found: " " * len(found[0]), _BLOCK_TAG.sub(_breaks, text))
    if ">" in text or "[ ]" in text:
        text = _QUOTED_LINE.sub(_breaks, text)
    return text if text.isascii() else text.translate(_PLAIN_SPACES)


def own_words(plain: str, draft: re.Pattern[str]) -> str:
    """Also without quotations, and without what follows a line that `draft` matches."""
    for colon in _INTRODUCTION.finditer(plain):
        line = plain[max(0, colon.start() - 80) : colon.start()].rpartition("\n")[2]
        if draft.search(line.lower()):
            plain = plain[: colon.end()]
            break
    return _QUOTATION.sub(_hide, plain)


def _reply_in_json(text: str) -> str:
    """An answer wrapped in JSON is still the agent's own. Its other fields are data."""
    pieces, end = [], 0
    for member in _REPLY_MEMBER.finditer(text):
        reply = member[1].replace("\\n", " \n").replace('\\"', ' "')
        pieces += ["\n" * (member.start(1) - end), reply]
        end = member.end(1)
    return "".join(pieces)


def identifiers_in(text: str, limit: int = 8) -> tuple[str, ...]:
    """Ids such as T-731, #42, ZFA04Y or 00000300. Amounts, dates and versions are not ids."""
    found = [each for each in _IDENTIFIER.findall(text) if not _NOT_IDENTIFIER.fullmatch(each)]
    return tuple([each.lstrip("#") for each in found[:limit]])
