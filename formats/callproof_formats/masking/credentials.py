"""Where secrets stand in commands, code, URLs and sentences."""

from collections.abc import Callable

from callproof_formats.masking.assignments import ITEM_BREAK, NEXT_ARGUMENT
from callproof_formats.masking.finders import WORD_START, Finder, finder
from callproof_formats.masking.nearby import PASSWORD
from callproof_formats.masking.tokens import TOKEN, WEBHOOK

_ARGUMENT = (
    rf"""(?:\\*+"([^"\\]{{1,256}}+)|'([^']{{1,256}}+)"""
    rf"""|([^\s"'\\\[{ITEM_BREAK}-][^\s"'\\{ITEM_BREAK}]*+))"""
)
_PIPED_ARGUMENT = rf"\b(?:echo|printf) (?:-n )?{_ARGUMENT}['\"\\]{{0,4}} ?\|"
_IN_COMMAND = r"[^\n|;&]{0,300}?"
_FLAG_START = rf"""(?<=[\s'"{ITEM_BREAK}])"""
_SECRET_WORD = rf"{PASSWORD}|secret|token|(?:api|access) key|(?<![a-z])(?:cvv|cvc|otp|pin)"
_IS = (
    r"(?: (?:is|was|has been|will be|should be)(?: now)?(?: (?:re)?set to| changed to)?:?| to"
    r"| ist| lautet| es| est| é| ?:|(?<=password)|(?<=pin)|(?<=cvv)) |[는은は是为：] ?"
)
_ONE_TIME_CODE = (
    r"(?:verification|security|one-time|login|2fa|mfa|sms) code|(?:código|code) de v[eé]rifica\S+"
    r"|bestätigungscode|인증 ?번호|验证码|認証コード"
)


def _secret(needs: str, pattern: str, accepts: Callable[[str], bool] = bool) -> Finder:
    return finder("secret", pattern, accepts, needs=needs)


def _flag_of(programs: str, flag: str) -> Finder:
    named = rf"\b(?:{programs})[\w-]{{0,12}}+{_IN_COMMAND}{_FLAG_START}{flag}"
    return _secret(programs, rf"{named}{NEXT_ARGUMENT}?+{_ARGUMENT}")


def _is_not_a_word(text: str) -> bool:
    return not text.rstrip(".!?:)").replace("-", "").isalpha()


PRIVATE_KEY = finder(
    "secret",
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?:[^\"-]|-(?!----))*+"
    r"(?:-----END [A-Z ]{1,50}-----)?",
)
TOKENS = (finder("secret", rf"{WORD_START}(?<!-)(?:{TOKEN})"), _secret("hook|/bot", WEBHOOK))
URL_CREDENTIALS = finder(
    "secret",
    r"""://([\w.%+-]{0,80}+:(?!\d{1,5}[/?])[^\s"'\\]{1,256}|[^\s/"'\\\[][^\s/"'\\]{0,256})@""",
)
AFTER_FLAGS = (
    _secret(
        "-u|-a|--proxy",
        rf"""{_FLAG_START}(?:-[uUa]|--(?:proxy-)?user|--auth)(?:{NEXT_ARGUMENT}|=)?(?:\\*+["'])?"""
        rf"""[\w.@+\[\]-]{{0,80}}+(?::[0-9a-f]{{6}}\])?+(?::|%|(?<=\w\w),(?=\w*\d))"""
        rf"""(?!//|\d+\b)([^\s"'\\{ITEM_BREAK}]++)""",
    ),
    _secret(
        "-u",
        rf"{_FLAG_START}(?:-u|--user(?:name)?){NEXT_ARGUMENT}{_IN_COMMAND}{_FLAG_START}-p"
        rf"""{NEXT_ARGUMENT}(?!["']?[\d./]){_ARGUMENT}""",
    ),
    # These take it only with no space between.
    _flag_of("mysql|mariadb|7z|unrar", rf"-p(?!{NEXT_ARGUMENT})"),
    _flag_of("sshpass|login|mongo|cqlsh|cypher-shell|useradd|usermod", "-p"),
    _flag_of("redis-cli|valkey-cli", "-a"),
    _flag_of("sqlcmd|bcp|zip|unzip|mosquitto_|ipmitool", "-P"),
    _flag_of("ldap|security", "-w"),
    _flag_of("snmp", "-c"),
    _flag_of("ssh-keygen", "-N"),
    _flag_of("openssl", r"-k\b"),
    _flag_of("keytool", "-(?:store|key)pass"),
    _flag_of("secret|put-parameter", r"--(?:body|value|data)(?![\w-])"),
    _flag_of("secret", r"--from-literal[= ][\w.-]{1,80}+="),
    _secret("sudo -s", rf"{_PIPED_ARGUMENT} ?sudo -S"),
    _secret("sudo -s", rf"\bsudo -S{_IN_COMMAND}<<< ?{_ARGUMENT}"),
    _secret("htpasswd", rf"\bhtpasswd -\w*b\w* (?:\S{{1,200}}+ ){{2}}{_ARGUMENT}"),
)
_UNNAMED = {
    "sqlplus|pdp |:thin:": r"(?:\b(?:sqlplus|expdp|impdp)(?: -\w+)? |:thin:)\w++/([^\s@]++)",
    "@tcp(|@unix(": r"(?<![\w.-])[\w.-]++:([^\s:@]{1,256}+)@(?:tcp|unix)\(",
    "5432:|*:": r"(?m)^[\w.*-]++:(?:5432|\*):[\w*-]++:[\w*-]++:(\S++)$",
    " /p:": rf" /u:\S{{1,80}}+ /p:{_ARGUMENT}",
    "net user|add_user": rf"\b(?:net user|add_user) \S{{1,80}}+ (?!/){_ARGUMENT}",
    "vault ": rf"\bvault (?:login|operator unseal) (?!\w+=){_ARGUMENT}",
    "kv put|secret put|secrets set": (
        rf"\b(?:kv put|secret put|secrets set) (?:[^\s=]{{1,80}}+ ){{0,3}}"
        rf"(?:\w++=|<<< ?){_ARGUMENT}"
    ),
    "getconnection(": r"""getConnection\([^,\n]{1,200}+, ?"[^"]{0,80}+", ?"([^"]++)""",
}
UNNAMED_HINTS = "|".join(_UNNAMED)
UNNAMED = tuple(_secret(needs, pattern) for needs, pattern in _UNNAMED.items())
"""Only its place says that it is a password, mostly after a user's name."""
NEAR_NAMES = (
    _secret(
        "auth|login|sign|credential",
        r"""(?i)(?:auth ?=?|login|sign_?in|authenticate|credentials?) ?[(\[]"""
        r"""['"][^'"]{0,80}+['"], ?['"]([^'"]++)""",
    ),
    _secret(
        "echo |printf ",
        _PIPED_ARGUMENT + r"[^\n|]{0,200}?(?:-stdin|passwd|--with-token|secret (?:set|put|create))",
    ),
    _secret(
        "set password", rf"(?i)\bset password(?: for \S{{1,160}}+)? ?= ?(?:password\()?{_ARGUMENT}"
    ),
    _secret("identified", rf"(?i)\bidentified (?:with \w+ )?by {_ARGUMENT}"),
    _secret("sig=|key=|code=", r"(?i)[?&;](?:[\w-]{0,10}sig|key|code)=([\w%+/=.~-]{12,}+)"),
    _secret("signature=|hmac=", r"(?i)[?&;][\w-]{0,10}(?:signature|hmac)=([\w%+/=.~-]++)"),
    _secret(
        "password|token",
        r"(?i)/[\w-]{0,20}(?:password|token)[\w-]{0,10}/((?=[\w=~-]{0,40}\d)[\w=~-]{20,}+)",
    ),
    _secret("bearer |basic ", r"(?i)\b(?:bearer|basic) ([\w.~+/=-]{8,}+)", _is_not_a_word),
    _secret(
        "code|código|인증|验证码|認証",
        rf"(?i)(?:{_ONE_TIME_CODE})(?:{_IS}|:? ?)[*`]{{0,2}}(\d{{3}}[ -]?\d{{0,5}}\b)",
    ),
    _secret(
        f"{PASSWORD}|secret|token| key|cv|otp|pin",
        rf"(?i)(?:{_SECRET_WORD})(?: for \S{{1,60}}+)?(?:{_IS})[\"'`*]{{0,2}}"
        r"""(?!\()([!#-&(-+\--Z^_a-~]{2,}[!#-&+/-9@-Z^_a-z])""",
        _is_not_a_word,
    ),
)
