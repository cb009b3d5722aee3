"""What secrets and personal data look like.

Every repeat is bounded, or possessive and anchored at the start of its run, so that no text
takes more than linear time. A quick test spares most text the patterns altogether.
"""

import re
import string
from collections.abc import Callable
from dataclasses import dataclass

MASK = re.compile(r"\[[a-z_]+:[0-9a-f]{6,32}\]")

# In JSON text, the "n" of "\n" is no part of the word that follows.
_START = r"(?:(?<![A-Za-z0-9_\\])|(?<=\\[nrt]))"
# Digits after "ORD-" or inside a UUID or a decimal belong to something else.
_NUMBER_START = _START + r"(?<![A-Za-z0-9]-)(?<!\d\.)(?<!#)"
_NUMBER_END = r"(?![A-Za-z0-9_]|-[A-Za-z0-9]|\.\d)"

_NAMES = {
    "secret": r"pass(?:word|wd|phrase|code)|pwd|secret|token|credentials?|authorization|cookies?"
    r"|(?:api|access|secret|private|signing|encryption|account|license|master)[_ -]?key"
    r"|(?<![a-z])(?:cvv|cvc|otp|pin)|비밀번호",
    "phone": r"(?:phone|mobile)(?:[_ -]?(?:number|no))?|전화번호",
    "card": r"card[_-]?(?:number|no)",
    "national_id": r"(?<![a-z])(?:ssn|rrn)|(?:social[_ -]?security|passport)[_ -]?number"
    r"|주민(?:등록)?번호",
}
_KEY = re.compile("|".join(f"(?P<{kind}>{names})$" for kind, names in _NAMES.items()))
_CAMEL_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


def kind_of_key(key: str) -> str | None:
    """What a field of this name holds, if that must be masked whatever it looks like."""
    match = _KEY.search(_CAMEL_HUMP.sub("_", key[-40:]).lower())
    return match.lastgroup if match else None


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
    doubled = (sum(divmod(int(digit) * 2, 10)) for digit in digits[-2::-2])
    return (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0


def _is_not_a_word(text: str) -> bool:
    return not text.rstrip(".!?:)").replace("-", "").isalpha()


_ASSIGNED = r"""\\?["']?[ \t]{0,8}(?:=>|[:=])[ \t]{0,8}"""
_QUOTED = r"""\\"((?:[^\\]|\\[^"])*+)|"((?:[^"\\]|\\.)*+)|'((?:[^'\\]|\\.)*+)"""
_BARE = r"""(?!(?:true|false|null|none)\b)([^\s"'\\,;&{}\[\]][^\s"'\\,;&}]*+)"""
# Not the word inside a mask.
_SECRET_NAME = rf"(?!(?<=\[)secret:)(?:{_NAMES['secret']})"

_PEM = _rule(
    "secret",
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?:[^\"-]|-(?!----))*+"
    r"(?:-----END [A-Z ]{1,50}-----)?",
)
_NAMED_SECRETS = (
    _rule("secret", r"""(?i)\b(?:set-)?cookie:[ \t]{0,8}([^\s"'\\\[][^\r\n"'\\]*+)"""),
    _rule(
        "secret",
        rf"(?i){_SECRET_NAME}{_ASSIGNED}(?:{_QUOTED}|(?:(?:bearer|basic|token) )?+{_BARE})",
    ),
    _rule("secret", rf"(?i)--(?:password|token|secret|api-key)[ \t]{{1,8}}(?:{_QUOTED}|{_BARE})"),
    _rule("secret", r"(?i)[?&](?:key|sig)=([\w%+/=.~-]{16,}+)"),
    _rule("secret", r"(?i)\bbearer ([\w.~+/=-]{8,}+)", _is_not_a_word),
    _rule(
        "secret",
        rf"(?i){_SECRET_NAME}(?: is(?: now)?:?| to|는|은) [\"'`]?"
        r"""([!#-&(-+\--Z^_a-~]{3,}[!#-&*+/-9@-Z^_a-z])""",
        _is_not_a_word,
    ),
)
_NAMED_NUMBERS = (
    *(
        _rule(kind, rf"""(?i)(?:{_NAMES[kind]}){_ASSIGNED}\\?["']([\w+(][\w ().-]{{5,24}})""")
        for kind in ("phone", "card", "national_id")
    ),
    _rule("national_id", rf"(?i)(?:{_NAMES['national_id']})\D{{1,6}}(\d{{13}}|\d{{9}})(?!\d)"),
)
_TOKENS = (
    _rule(
        "secret",
        _START + r"(?<!-)(?:sk-[\w-]{20,}+|[sr]k_(?:live|test)_\w{12,}+|whsec_\w{16,}+"
        r"|gh[pousr]_\w{20,}+|github_pat_\w{20,}+|glpat-[\w-]{16,}+|x(?:ox[a-z]|app)-[\w-]{12,}+"
        r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}+|ya29\.[\w.-]{20,}+|pypi-[\w-]{40,}+"
        r"|(?:hf|npm|gsk)_[A-Za-z0-9]{30,}+|xai-[A-Za-z0-9]{30,}+|SG\.[\w-]{20,}+\.[\w-]{20,}+"
        r"|eyJ[\w-]{8,}+\.[\w-]{8,}+(?:\.[\w-]*+)?)",
    ),
    _rule("secret", r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,}+)"),
)
_URL_CREDENTIALS = _rule("secret", r"""://([^\s/"'\\\[][^\s/"'\\]{0,512})@""")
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
        + r"(?:\d{14,16}|\d{4}(?:[ -]\d{4}){3}|\d{4}[ -]\d{6}[ -]\d{4,5})"
        + _NUMBER_END,
        _is_card,
    ),
    _rule(
        "national_id",
        _NUMBER_START + r"(?:(?!000|666|9)\d{3}-\d\d-\d{4}"
        r"|\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])-[1-8]\d{6})" + _NUMBER_END,
    ),
    _rule(
        "phone",
        _NUMBER_START + r"(?:\+[1-9](?:[ ().-]{0,2}\d){9,13}"
        r"|(?:1[ .-])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[.-])\d{3}[.-]\d{4}"
        r"|01[016-9][ .-]\d{3,4}[ .-]\d{4}|010\d{8}|0(?:2|[3-7]\d)-\d{3,4}-\d{4})" + _NUMBER_END,
    ),
)

_TOKEN_CHARS = (string.ascii_letters + string.digits + "_-").encode()
_TOKEN_SHAPE = bytes.maketrans(_TOKEN_CHARS, b"a" * len(_TOKEN_CHARS))
_DIGIT_SHAPE = bytes.maketrans(b"123456789", b"0" * 9)


def _has_long_word(text: str) -> bool:
    return len(text) >= 18 and b"a" * 18 in text.encode().translate(_TOKEN_SHAPE)


def _has_long_number(text: str) -> bool:
    return len(text) >= 9 and b"0" * 9 in text.encode().translate(_DIGIT_SHAPE, b" ().-")


def _mentions(words: str) -> Callable[[str], bool]:
    hints = words.split()
    return lambda text: any(map(text.lower().__contains__, hints))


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
    (_has_long_number, _NUMBERS),
    (
        _mentions(
            "passw passp passc pwd secret token credential authorization cookie key cv otp pin "
            "bearer sig= 비밀번호"
        ),
        _NAMED_SECRETS,
    ),
    (
        _mentions("phone mobile cardn card_n card-n ssn rrn security passport 번호"),
        _NAMED_NUMBERS,
    ),
)
