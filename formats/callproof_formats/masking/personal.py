"""What personal data looks like: addresses, and the numbers of phones, accounts and people."""

import re

from callproof_formats.masking.finders import WORD_START, finder, mentions

# Digits after "ORD-" or inside a UUID or a decimal belong to something else.
_NUMBER_START = WORD_START + r"(?<![A-Za-z0-9]-)(?<!\d\.)(?<!#)"
_NUMBER_END = r"(?![A-Za-z0-9_]|-[A-Za-z0-9]|\.\d)"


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


def _is_chinese_id(text: str) -> bool:
    from stdnum.iso7064 import mod_11_2

    return mod_11_2.is_valid(text)


_LABELS = {
    "phone": r"phone|mobile|\bcell|\btel\b|\bfax|whatsapp|call me|text me|reach me|my number"
    r"|telefon|teléfono|móvil|celular|portable|handy|rufnummer|mon numéro|mi número|meu número"
    r"|meine nummer|전화|연락처|휴대폰|핸드폰|電話|携帯|电话|手机",
    "card": r"\bcard|\bvisa|\bamex|\bcc\b|tarjeta|cartão|\bcarte|karte|카드|カード|卡号",
    "iban": r"bank account|checking account|savings account|\biban|kontonummer|계좌|口座",
    "national_id": r"\bssn|social security|my social|\brrn|passport|national id|\btax id"
    r"|national insurance|\bni number|\bnino|driver's license|driving licence|aadhaar|\bcpf|\bdni"
    r"|\bnif|pasaporte|passaporte|passeport|sécurité sociale|reisepass|steuer-id"
    r"|주민번호|주민등록번호|여권|マイナンバー|身份证|护照",
}
_AFTER_LABEL = (
    r"e?(?:[ _-]?(?:number|no\.?|nummer|번호|番号|号码|号))?"
    r"(?: (?:is|at|on|es|est|é|ist|lautet)|[은는は是为])?[\s:：=#*\"'\\]{0,6}"
)
LABELLED_NUMBERS = tuple(
    finder(
        kind,
        rf"(?i)(?:{_LABELS[kind]}){_AFTER_LABEL}({number}){_NUMBER_END}",
        needs=_LABELS[kind].replace(r"\b", ""),
    )
    for kind, number in (
        ("card", r"\d(?:[ .-]?\d){12,18}"),
        ("iban", r"(?:[A-Z]{2})?\d(?:[ -]?\d){7,30}"),
        ("national_id", r"(?-i:(?:[A-Z]{1,2} ?)?\d(?:[ .-]?\d){5,17}(?:[ -]?[A-Z]\b)?)"),
        ("phone", r"(?!\d{4}-\d\d-\d\d)[+(]?\d(?:[ ()./-]{0,2}\d){6,14}"),
    )
)
IBAN = finder(
    "iban",
    r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3}\b)?"
    r"|\b[a-z]{2}\d\d [a-z\d]{4}(?: \d{4}){2,6}(?: \d{1,3}\b)?",
    _is_iban,
)
EMAIL = finder(
    "email",
    r"(?:(?<![\w.%+\\-])|(?<=\\[nrt]))[\w.%+-]++@"
    r"(?:[A-Za-z0-9-]{1,63}+\.){1,8}[A-Za-z]{2,24}",
)
ENCODED_EMAIL = finder(
    "email", r"(?<![\w.+-])[\w.+-]++%40(?:[A-Za-z0-9-]{1,63}+\.){1,8}[A-Za-z]{2,24}"
)
NUMBERS = (
    finder(
        "card",
        _NUMBER_START
        + r"(?:\d{14,16}|\d{4}(?:[ .-]{1,3}\d{4}){3}|\d{4}[ .-]\d{6}[ .-]\d{4,5})"
        + _NUMBER_END,
        _is_card,
    ),
    finder(
        "national_id",
        _NUMBER_START + r"(?:(?!000|666|9)\d{3}(?:-\d\d-| \d\d |\.\d\d\.)\d{4}"
        r"|\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?: ?- ?| )[1-8]\d{6}"
        r"|\d{3}\.\d{3}\.\d{3}-\d\d)" + _NUMBER_END,
    ),
    finder(
        "national_id",
        _NUMBER_START + r"[1-8]\d{5}(?:19|20)\d{9}[\dX]" + _NUMBER_END,
        _is_chinese_id,
    ),
    finder(
        "phone",
        _NUMBER_START + r"(?:\+[1-9](?:[ ().-]{0,2}\d){9,13}|\+[2-9]\d\d \d(?:[ .-]?\d){5}"
        r"|(?:1[ .-])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}"
        r"|01[016-9][ .-]\d{3,4}[ .-]\d{4}|010\d{8}|0(?:[2-6]|[3-9]\d)-\d{3,4}-\d{4}"
        r"|0[1-9](?: \d\d){4}|0[1-9](?:\.\d\d){4}|07\d{3} \d{6}|02\d \d{4} \d{4}"
        r"|01[5-7]\d[ /]\d{7,8}|\(\d\d\) ?9?\d{4}-\d{4}|1[3-9]\d[ -]\d{4}[ -]\d{4})" + _NUMBER_END,
    ),
)

has_label = mentions("|".join(_LABELS.values()).replace(r"\b", ""))
