"""A bag of terms: what is kept of a text so that a word, id or number can be looked up in it."""

import re
from functools import lru_cache

MARK_CHARS = 24_000
WORD_CHARS = 3000
_TERM_BYTES = 200

MASK = re.compile(r"\[?\b([a-z_]+:[0-9a-f]{4,})\b\]?")
"""A masked value. In a bag it has no brackets."""

_PUNCTUATION = b"\"'{}[](),;<>|*`\\!?"
_BLANKED = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_GROUPED = re.compile(r"\d{1,3}+(?:,\d{3})++(?:\.\d++)?")
_HAS_GROUPS = re.compile(r",\d\d\d(?!\d)").search
_HAS_DIGIT = re.compile(rb"\d").search
_DIGITS = re.compile(r"\d+")
# Without a letter it may be a label and its number, as in "total:1200".
_DIGEST = re.compile(r"(?<=[a-z]:)(?=\d{0,64}[a-f])[0-9a-f]{4,64}\b")


def bag(text: str, word_chars: int = WORD_CHARS) -> tuple[str, bool, bool]:
    """Also says whether it has every term with a digit in it, and every other."""
    text = text.lower().replace('":', "= ").replace("':", "= ")
    if "\\" in text:
        text = text.replace("\\n", " ").replace("\\t", " ")
    if _HAS_GROUPS(text):
        text += " " + " ".join(_GROUPED.findall(text)).replace(",", "")
    tokens = sorted(set(text.encode(errors="replace").translate(_BLANKED).split()))
    joined = b" ".join(tokens)
    if len(joined) <= word_chars:
        return f" {joined.decode()} ", True, True
    short = [token[:_TERM_BYTES] for token in tokens]
    marks = b" ".join([token for token in short if _HAS_DIGIT(token)])
    plain = b" ".join([token for token in short if not _HAS_DIGIT(token)])
    kept = b" %b %b " % (marks[:MARK_CHARS], plain[:word_chars])
    return kept.decode(errors="ignore"), len(marks) <= MARK_CHARS, len(plain) <= word_chars


def without_digests(terms: str) -> str:
    """The digits in a mask are chance, and no number or id."""
    return _DIGEST.sub("", terms)


def holds_id(terms: str, identifier: str) -> bool:
    """T-731 may be stored as 731, and 731 as 00000731, but neither is in T-7310."""
    identifier = identifier.lower()
    number = identifier.rpartition("-")[2].lstrip("0")
    if not number.isdecimal():
        return identifier in terms
    return number in terms and number in _numerals(terms)


@lru_cache(maxsize=256)
def _numerals(terms: str) -> frozenset[str]:
    return frozenset([each.lstrip("0") for each in _DIGITS.findall(without_digests(terms))])


def holds_word(terms: str, word: str) -> bool:
    """At the start of a word, in a value and not only in a field's name."""
    if word not in terms:
        return False
    return not word.isascii() or _as_value(word).search(terms) is not None


@lru_cache(maxsize=2048)
def _as_value(word: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z]){re.escape(word)}(?![\w/]*+=\s)")
