"""Which names of fields, variables and flags say that their value must be masked."""

import re
from functools import lru_cache

MAYBE_SECRET = "maybe"
"""For a name such as `vendor_key`, it depends on whether the value looks random."""


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


_WORD = re.compile(r"[A-Z]?[a-zñ]+|[A-Z]+(?![a-z])|[^\W\d_a-zA-Z]+")
_SECRET = re.compile(
    r"\w*(?:passw(?:or)?ds?|passphrase|passcode|secrets?|apikey|accesskey|privatekey|token|pwd)"
    r"|pass|pword|(?:bind|root)?pw|psw|psk|creds?|credentials?|authorization|auth|cookies?|t?otp|pin|cvv|cvc|jwt|bearer"
    r"|masterauth|mnemonic|requirepass|pgpass|sshpass|sessionid|passwort|senha|clave"
    r"|kennwort|contrase[nñ]a|csrf|xsrf|phpsessid|jsessionid|keypass|비밀번호|암호|密码|パスワード"
)
# After a secret's word, these make it a name for something about the secret.
_ABOUT = _words(
    "id ids type name names count length url uri path file dir expires expiry expiration at policy "
    "required enabled limit usage hint status method reset changed updated arn ref budget rate "
    "symbol address field index provider strength error endpoint ttl version format mode scheme "
    "stdin manager user username email domain fail through location amount price balance date"
)
_SECRET_PAIR = re.compile(
    r"(?:recovery|backup|verification|security|mfa|fa|sms)_codes?|security_answer"
    r"|(?:seed|recovery)_(?:phrase|words)|\w+_pat|de_passe|secure_string"
)
_OTHER_PASSES = _words(
    "boarding first second gate day season test tests by single multi ski map to"
)
_SECRET_KEYS = _words(
    "api access secret private signing encryption account license licence master digest auth "
    "client app application service subscription session ssh deploy hmac admin shared "
    "consumer recovery openai anthropic azure aws stripe webhook write priv"
)
_PLAIN_KEYS = _words(
    "sort partition primary foreign cache idempotency object s issue project public hash range row "
    "routing business dedup dedupe unique lookup file storage ticket item parent group order"
)
_PERSONAL = {
    "phone": r"(?:\w*phone|mobile|cell|tel|fax|msisdn|whatsapp|tel[eé]fono|celular"
    r"|telefon(?:e|nummer)?|handy(?:nummer)?)(?:_?(?:number|no|num)s?)?"
    r"|phones|전화번호|연락처|휴대폰|電話番号|电话|手机号?",
    "card": r"(?:card|cc)_?(?:number|no|num)|pan|카드번호",
    "iban": r"iban|(?:bank_)?account_(?:number|no)(?<=bank_account_number)|계좌번호",
    "national_id": r"ssn|rrn|nino|cpf|dni|social_security(?:_number|_no)?|passport(?:_number|_no)?"
    r"|(?:national|tax)_id(?:_number)?|national_insurance(?:_number|_no)?|aadhaar(?:_number)?"
    r"|drivers?_licen[sc]e(?:_number|_no)?|주민(?:등록)?번호|身份证号?",
}
_PERSONAL_NAME = re.compile(
    "|".join(f"(?:^|_)(?P<{kind}>{names})$" for kind, names in _PERSONAL.items())
)
_RANDOM = re.compile(r"(?=[^\d]*\d)(?=[^A-Za-z]*[A-Za-z])[\w+=-]{16,}")
# A bare `key` is as often a ticket's, or a row's.
_PLAINLY_RANDOM = re.compile(r"(?=.{0,60}[a-z]\d+[A-Za-z]+\d)(?=.{0,60}[^\W_]{16})[\w+=-]{20,}")


@lru_cache(maxsize=8192)
def kind_of_name(name: str) -> str | None:
    words = [word.lower() for word in _WORD.findall(name[-80:])]
    if personal := _PERSONAL_NAME.search("_".join(words)):
        return personal.lastgroup
    for at, word in enumerate(words):
        before = words[at - 1] if at else ""
        if not _ABOUT.isdisjoint(words[at + 1 :]):
            continue
        if _SECRET_PAIR.fullmatch(f"{before}_{word}"):
            return "secret"
        if _SECRET.fullmatch(word) and not (word in ("pass", "pin") and before in _OTHER_PASSES):
            return "secret"
        if at == len(words) - 1 and (word == "session" or (before, word) == ("connect", "sid")):
            return MAYBE_SECRET
        if word in ("key", "keys") and before not in _PLAIN_KEYS:
            if before in _SECRET_KEYS or (before and name.isupper()):
                return "secret"
            return MAYBE_SECRET
    return None


def kind_of(name: str, value: str) -> str | None:
    kind = kind_of_name(name)
    if kind == MAYBE_SECRET:
        shape = _PLAINLY_RANDOM if name.lower() in ("key", "keys") else _RANDOM
        return "secret" if shape.fullmatch(value) else None
    return kind
