"""The finders, in the order in which they run. A quick test spares most text most of them."""

import re
import string
from collections.abc import Callable

from callproof_formats.masking import credentials, personal
from callproof_formats.masking.assignments import ITEM_BREAK, named_values
from callproof_formats.masking.finders import Finder, mentions
from callproof_formats.masking.nearby import nearby_secrets
from callproof_formats.masking.tables import column_values, inserted_values

_IBAN_START = re.compile(r"\d\d(?<=[A-Za-z]{2}\d\d) ?[A-Za-z\d]{4} ?[A-Z\d]{4}").search
_HAS_FLAG = re.compile(rf"""-(?<=[\s'"{ITEM_BREAK}]-)[a-zA-Z-]""").search
_TOKEN_CHARS = (string.ascii_letters + string.digits + "_-").encode()
_TOKEN_SHAPE = bytes.maketrans(_TOKEN_CHARS, b"a" * len(_TOKEN_CHARS))
_DIGIT_SHAPE = bytes.maketrans(b"123456789", b"0" * 9)


def _has_long_word(text: str) -> bool:
    return len(text) >= 18 and b"a" * 18 in text.encode().translate(_TOKEN_SHAPE)


def _has_long_number(text: str) -> bool:
    return len(text) >= 9 and b"0" * 9 in text.encode().translate(_DIGIT_SHAPE, b" ().-/")


def _has_number(text: str) -> bool:
    return b"0" * 6 in text.encode().translate(_DIGIT_SHAPE, b" ().-/") and personal.has_label(text)


def _has_iban(text: str) -> bool:
    return len(text) >= 15 and _IBAN_START(text) is not None


has_telling_name = mentions(
    "pass|pw|psw|psk|login|secret|token|cred|auth|cookie|key|cv|otp|pin|jwt|bearer|basic|sig|code="
    "|_pat|mnemonic|sess|.sid|srf|hmac|identified|securestring|recovery|backup|seed|rifica|one-time"
    "|httponly|2fa|mfa|sms|contrase|senha|clave|kennwort|gungscode|번호|비번|암호|密码|验证码|パスワード|認証"
    "|phone|mobile|cell|tel|fax|msisdn|whatsapp|handy|연락처|휴대폰|電話|电话|手机"
    "|card|cc_|pan|iban|bank|ssn|rrn|nino|cpf|dni|security|national|tax|aadhaar|licen|身份证"
)

Family = tuple[Callable[[str], bool], tuple[Finder, ...]]
"""A quick test, and the finders that find nothing unless it holds."""

SELF_CONTAINED: tuple[Family, ...] = (
    (lambda text: "PRIVATE KEY" in text, (credentials.PRIVATE_KEY,)),
    (_has_long_word, credentials.TOKENS),
    (lambda text: "@" in text, (credentials.URL_CREDENTIALS, personal.EMAIL)),
    (lambda text: "%40" in text, (personal.ENCODED_EMAIL,)),
)
"""In JSON, what these find lies within one string, whatever its key."""

FAMILIES: tuple[Family, ...] = (
    *SELF_CONTAINED,
    (_has_iban, (personal.IBAN,)),
    (_has_long_number, personal.NUMBERS),
    (_has_number, personal.LABELLED_NUMBERS),
    (lambda text: _HAS_FLAG(text) is not None, credentials.AFTER_FLAGS),
    (mentions(credentials.UNNAMED_HINTS), credentials.UNNAMED),
    (
        has_telling_name,
        (inserted_values, column_values, named_values, *credentials.NEAR_NAMES, nearby_secrets),
    ),
)
