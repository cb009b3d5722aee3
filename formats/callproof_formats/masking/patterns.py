"""What secrets and personal data look like.

Every repeat is bounded, or possessive and anchored at the start of its run, so that no text
takes more than linear time. A quick test spares most text the patterns altogether.
"""

import re
import string
from collections.abc import Callable
from dataclasses import dataclass

from callproof_formats.masking.assignments import ITEM_BREAK, NEXT_ARGUMENT
from callproof_formats.masking.tokens import TOKEN, WEBHOOK

MASK = re.compile(r"\[[a-z_]+:[0-9a-f]{6,32}\]")

# In JSON text, the "n" of "\n" is no part of the word that follows.
_START = r"(?:(?<![A-Za-z0-9_\\])|(?<=\\[nrt]))"
# Digits after "ORD-" or inside a UUID or a decimal belong to something else.
_NUMBER_START = _START + r"(?<![A-Za-z0-9]-)(?<!\d\.)(?<!#)"
_NUMBER_END = r"(?![A-Za-z0-9_]|-[A-Za-z0-9]|\.\d)"


@dataclass(frozen=True)
class Rule:
    """The last group that matched is masked, or else the whole match."""

    kind: str
    pattern: re.Pattern[str]
    accepts: Callable[[str], bool] = bool


def _rule(kind: str, pattern: str, accepts: Callable[[str], bool] = bool) -> Rule:
    return Rule(kind, re.compile(pattern, re.ASCII), accepts)


def digits_of(text: str) -> str:
    return "".join(filter(str.isdecimal, text))


def _is_card(text: str) -> bool:
    digits = digits_of(text)
    if not re.fullmatch(
        r"(?:4|5[1-5]|2[2-7]|35|6[025]|9)\d{14,15}|3[0468]\d{12,13}|37\d{13}", digits
    ):
        return False
    from stdnum import luhn

    return luhn.is_valid(digits)


def _is_iban(text: str) -> bool:
    from stdnum import iban

    return iban.is_valid(text, check_country=False)


def _is_not_a_word(text: str) -> bool:
    return not text.rstrip(".!?:)").replace("-", "").isalpha()


_ARGUMENT = (
    rf"""(?:\\*+"([^"\\]{{1,256}}+)|'([^']{{1,256}}+)"""
    rf"""|([^\s"'\\\[{ITEM_BREAK}-][^\s"'\\{ITEM_BREAK}]*+))"""
)
_IN_COMMAND = r"[^\n|;&]{0,300}?"
_FLAG_START = rf"""(?<=[\s'"{ITEM_BREAK}])"""
_SECRET_WORD = (
    r"pass(?:word|wd|phrase|code)|secret|token|(?:api|access) key"
    r"|(?<![a-z])(?:cvv|cvc|otp|pin)|비밀번호"
)

_PEM = _rule(
    "secret",
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?:[^\"-]|-(?!----))*+"
    r"(?:-----END [A-Z ]{1,50}-----)?",
)
_IN_COMMANDS = (
    _rule(
        "secret",
        rf"""{_FLAG_START}(?:-[uUa]|--(?:proxy-)?user|--auth)(?:{NEXT_ARGUMENT}|=)?(?:\\*+["'])?"""
        rf"""[\w.@+\[\]-]{{0,80}}+(?::[0-9a-f]{{6}}\])?+[:%](?!//|\d+\b)([^\s"'\\{ITEM_BREAK}]++)""",
    ),
    _rule(
        "secret",
        rf"""\b(?:mysql\w*|mariadb[\w-]*|7z\w?|unrar)\b{_IN_COMMAND}{_FLAG_START}-p{_ARGUMENT}""",
    ),
    *(
        _rule(
            "secret",
            rf"\b(?:{programs})\b{_IN_COMMAND}{_FLAG_START}{flag}{NEXT_ARGUMENT}?+{_ARGUMENT}",
        )
        for programs, flag in (
            ("sshpass|login|mongo(?:sh|dump|restore)?|cqlsh|cypher-shell", "-p"),
            ("redis-cli|valkey-cli", "-a"),
            ("sqlcmd|bcp|zip|unzip|mosquitto_[ps]ub|ipmitool", "-P"),
            (r"ldap\w+|security", "-w"),
            ("ssh-keygen", "-N"),
            ("openssl", "-k"),
            ("keytool", "-(?:store|key)pass"),
            ("secret", "--body"),
        )
    ),
    _rule("secret", rf"\bhtpasswd -\w*b\w* (?:\S{{1,200}}+ ){{2}}{_ARGUMENT}"),
    _rule(
        "secret",
        rf"\b(?:echo|printf) (?:-n )?{_ARGUMENT}['\"\\]{{0,4}} ?\|"
        r"[^\n|]{0,200}?(?:-stdin|sudo -S|passwd)",
    ),
)
_IN_PROSE = (
    _rule("secret", rf"(?i)\bidentified (?:with \w+ )?by {_ARGUMENT}"),
    _rule(
        "secret", r"""(?i)(?:auth ?= ?|basic_?auth ?=? ?)\(['"][^'"]{0,80}['"], ?['"]([^'"]++)"""
    ),
    _rule("secret", r"(?i)[?&;](?:[\w-]{0,10}sig(?:nature)?|key|code)=([\w%+/=.~-]{12,}+)"),
    _rule("secret", r"(?i)\b(?:bearer|basic) ([\w.~+/=-]{8,}+)", _is_not_a_word),
    _rule(
        "secret",
        rf"(?i)(?:{_SECRET_WORD})(?: for \S{{1,60}}+)?"
        r"(?: is(?: now)?:?| was| to|는|은|(?<=password)|(?<=pin)|(?<=cvv)) [\"'`*]{0,2}"
        r"""([!#-&(-+\--Z^_a-~]{2,}[!#-&+/-9@-Z^_a-z])""",
        _is_not_a_word,
    ),
)
_LABELS = {
    "phone": r"phone|mobile|\bcell|\btel\b|\bfax|whatsapp|call me|text me|reach me"
    r"|전화|연락처|휴대폰",
    "card": r"\bcard|\bvisa|\bamex|\bcc\b|카드",
    "national_id": r"\bssn|social security|\brrn|passport|주민번호|주민등록번호",
}
_AFTER_LABEL = r"(?:[ _-]?(?:number|no\.?|번호))?(?: is| at| on|[은는])?[\s:=#*\"'\\]{0,6}"
_LABELLED_NUMBERS = tuple(
    _rule(kind, rf"(?i)(?:{_LABELS[kind]}){_AFTER_LABEL}({number}){_NUMBER_END}")
    for kind, number in (
        ("card", r"\d(?:[ .-]?\d){12,18}"),
        ("national_id", r"[A-Z]{0,2}\d(?:[ .-]?\d){6,12}"),
        ("phone", r"(?!\d{4}-\d\d-\d\d)[+(]?\d(?:[ ().-]{0,2}\d){6,14}"),
    )
)
_IBAN = _rule("iban", r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3}\b)?", _is_iban)
_TOKENS = (_rule("secret", rf"{_START}(?<!-)(?:{TOKEN})"), _rule("secret", WEBHOOK))
_URL_CREDENTIALS = _rule(
    "secret",
    r"""://([\w.%+-]{0,80}+:(?!\d{1,5}[/?])[^\s"'\\]{1,256}|[^\s/"'\\\[][^\s/"'\\]{0,256})@""",
)
_EMAIL = _rule(
    "email",
    r"(?:(?<![\w.%+\\-])|(?<=\\[nrt]))[\w.%+-]++@"
    r"(?:[A-Za-z0-9-]{1,63}+\.){1,8}[A-Za-z]{2,24}",
)
_ENCODED_EMAIL = _rule(
    "email", r"(?<![\w.+-])[\w.+-]++%40(?:[A-Za-z0-9-]{1,63}+\.){1,8}[A-Za-z]{2,24}"
)
_NUMBERS = (
    _rule(
        "card",
        _NUMBER_START
        + r"(?:\d{14,16}|\d{4}(?:[ .-]{1,3}\d{4}){3}|\d{4}[ .-]\d{6}[ .-]\d{4,5})"
        + _NUMBER_END,
        _is_card,
    ),
    _rule(
        "national_id",
        _NUMBER_START + r"(?:(?!000|666|9)\d{3}(?:-\d\d-| \d\d |\.\d\d\.)\d{4}"
        r"|\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?: ?- ?| )[1-8]\d{6})" + _NUMBER_END,
    ),
    _rule(
        "phone",
        _NUMBER_START + r"(?:\+[1-9](?:[ ().-]{0,2}\d){9,13}|\+[2-9]\d\d \d(?:[ .-]?\d){5}"
        r"|(?:1[ .-])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}"
        r"|01[016-9][ .-]\d{3,4}[ .-]\d{4}|010\d{8}|0(?:2|[3-7]\d)-\d{3,4}-\d{4})" + _NUMBER_END,
    ),
)

_IBAN_START = re.compile(r"[A-Z][A-Z]\d\d ?[A-Z\d]{4} ?[A-Z\d]{4}").search
_HAS_FLAG = re.compile(rf"""-(?<=[\s'"{ITEM_BREAK}]-)[a-zA-Z-]""").search
_TOKEN_CHARS = (string.ascii_letters + string.digits + "_-").encode()
_TOKEN_SHAPE = bytes.maketrans(_TOKEN_CHARS, b"a" * len(_TOKEN_CHARS))
_DIGIT_SHAPE = bytes.maketrans(b"123456789", b"0" * 9)


def _has_long_word(text: str) -> bool:
    return len(text) >= 18 and b"a" * 18 in text.encode().translate(_TOKEN_SHAPE)


def _has_long_number(text: str) -> bool:
    return len(text) >= 9 and b"0" * 9 in text.encode().translate(_DIGIT_SHAPE, b" ().-")


def _has_number(text: str) -> bool:
    return b"0" * 7 in text.encode().translate(_DIGIT_SHAPE, b" ().-") and _has_label(text)


def _has_iban(text: str) -> bool:
    return len(text) >= 15 and _IBAN_START(text) is not None


def _mentions(words: str, between: str = " ") -> Callable[[str], bool]:
    hints = words.split(between)
    return lambda text: any(map(text.lower().__contains__, hints))


_has_label = _mentions("|".join(_LABELS.values()).replace(r"\b", ""), "|")
has_telling_name = _mentions(
    "pass pw psw secret token cred auth cookie key cv otp pin jwt bearer basic sig code= mnemonic "
    "session sessid .sid srf contrase identified senha clave 비밀번호 암호 密码 パスワード "
    "phone mobile cell tel fax msisdn "
    "whatsapp card cc_ pan ssn rrn nino cpf dni security national tax iban bank 번호 연락처 휴대폰"
)


Family = tuple[Callable[[str], bool], tuple[Rule, ...]]
"""A quick test, and the rules that cannot match unless it holds."""

SELF_CONTAINED: tuple[Family, ...] = (
    (lambda text: "PRIVATE KEY" in text, (_PEM,)),
    (_has_long_word, _TOKENS),
    (lambda text: "@" in text, (_URL_CREDENTIALS, _EMAIL)),
    (lambda text: "%40" in text, (_ENCODED_EMAIL,)),
)
"""In JSON, what these match lies within one string, whatever its key."""

FAMILIES: tuple[Family, ...] = (
    *SELF_CONTAINED,
    (_has_iban, (_IBAN,)),
    (_has_long_number, _NUMBERS),
    (_has_number, _LABELLED_NUMBERS),
    (lambda text: _HAS_FLAG(text) is not None, _IN_COMMANDS),
    (has_telling_name, _IN_PROSE),
)
"""Where the last one's test holds, values are also found by their names."""
