"""Finds what looks like a secret near the word for one, however the text is put."""

import re
from collections.abc import Iterator

from callproof_formats.masking.assignments import ITEM_BREAK
from callproof_formats.masking.finders import Span, mentions

PASSWORD = (
    "password|passwd|passphrase|passcode|passwort|kennwort|contraseña|senha|mot de passe"
    "|비밀번호|비번|密码|パスワード"
)

_BEFORE, _AFTER, _LONGEST = 24, 60, 128
_WORD = re.compile(
    rf"(?P<password>{PASSWORD}|requirepass|\bpwd?\b|\bthe pass\b|api[ _-]?key)"
    r"|(?<!\[)secret|credential|token\b|\bauth\b|\blogin\b",
    re.IGNORECASE,
)
_may_have_word = mentions(f"{PASSWORD}|pass|pw|secret|credential|token|api|auth|login")
_CHAR = r"[!#-&*+\-.0-9?-Z^_a-z~]"
_EDGE = r"[A-Za-z0-9!@#$%]"
_TOKEN = re.compile(rf"(?<!{_CHAR})(?=[*_]{{0,3}}+({_EDGE}{_CHAR}{{5,{_LONGEST}}}{_EDGE}))")
_ID_FOLLOWS = re.compile(
    r"(?i)(?:(?<![a-z])(?:id|user(?:name)?|account|ticket|order|ref(?:erence)?|number|code"
    rf"""|commit|for|of|name|-u)[\s:=#*`"'{ITEM_BREAK}]{{1,4}}|[/\\]|\[[a-z_]+:)$"""
).search
_READS_AS_WORDS = re.compile(r"[A-Z]?(?:[A-Z]?[a-z]{2,}+|[A-Z]{2,}+(?![a-z])|\d++|[._-])++")
_IS_NAME = re.compile(r"[a-z]++[_-]|\$|.*\.[a-z]{1,4}$|.*[_.].*[_.]|[0-9a-f-]++$").match
_IS_MIXED = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)").match
_HAS_SYMBOL = re.compile(r"(?=.*[a-z])(?=.*\d)(?=.*[!#$&*^@])").match
_HAS_LETTERS_AND_DIGITS = re.compile(r"(?=.*[a-z]{3})(?=.*\d)[^\W_]++$").match


def nearby_secrets(text: str) -> Iterator[Span]:
    masked = 0
    for word in _WORD.finditer(text) if _may_have_word(text) else ():
        limit = word.end() + _AFTER
        for token in _TOKEN.finditer(text, max(masked, word.start() - _BEFORE), limit + _LONGEST):
            start, end = token.span(1)
            if start >= limit:
                break
            # People's passwords are words with a digit, as many a name in a program is.
            is_likely = bool(word["password"]) and (
                start >= word.end() or text.startswith(" as ", end)
            )
            if start >= masked and _is_secret(text, start, end, is_likely):
                yield start, end, "secret"
                masked = end


def _is_secret(text: str, start: int, end: int, is_likely: bool) -> bool:
    token = text[start:end]
    has_shape = (
        (_IS_MIXED(token) and not _READS_AS_WORDS.fullmatch(token))
        or _HAS_SYMBOL(token)
        or (is_likely and _HAS_LETTERS_AND_DIGITS(token))
    )
    return bool(has_shape) and not (
        _IS_NAME(token)
        or text.startswith(("(", "/"), end)
        or _ID_FOLLOWS(text, max(0, start - 16), start)
    )
