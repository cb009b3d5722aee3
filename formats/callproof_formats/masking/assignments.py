"""Finds values in text that a name gives away: `DB_PASS=x`, `--token x`, `<password>x`.

Each search is anchored at a name and reads a bounded way on, so the time is linear.
"""

import re
from collections.abc import Iterator

from callproof_formats.masking.finders import Span
from callproof_formats.masking.names import kind_of, kind_of_name

ITEM_BREAK = "\x1f"
"""Stands between the items of a list that is searched as one command line."""
NEXT_ARGUMENT = rf"""(?:[ \t{ITEM_BREAK}]{{1,8}}+|\\*+["'],[ ]?(?=b?\\*+["']))"""

_NAME = re.compile(
    r"(?:(?<![\w.-])|(?<=\\n))(?P<before>[A-Za-z]{2,12}+ (?=[A-Za-z]))?"
    r"(?P<name>-{0,2}[^\W\d][\w.-]{0,79}+)"
    r"""(?:(?P<assigned>(?:\\*+["'\]*`_]){0,4}+[ \t]{0,8}+"""
    r"(?:=>|[:?]=|[:=：]|(?<= )LIKE)(?!//|:|=)(?:\*\*|__|</\w{1,8}>)?[ \t]{0,8}+)"
    r"|(?P<tag>(?: [^<>]{0,200}+)?>(?:<!\[CDATA\[)?)"
    rf"""|(?P<flag>(?=[\s{ITEM_BREAK}"'\\\]]|\(['"]|</)))"""
)
_TYPE = re.compile(r"&?[A-Za-z][\w.<>\[\]?| ]{1,40}?[ ]=[ ](?=[bruf]?[\"'`])")
_BELOW = re.compile(r"(?:[|>][+-]?[ \t]*+)?\r?\n([ \t]{1,40}+)(?=\S)(?!- |[\w\"'.-]++:(?:\s|$))")
_ELEMENT_APART = re.compile(
    r"(?::?</(?:key|name|t[dh]|dt)>\s{0,40}+<(?:string|value|td|dd)>|[\"']>)([^<>]{1,2000}+)</"
    r"|\"\r\n\r\n([^\r\n]++)",
    re.IGNORECASE,
)
_VARIABLE = re.compile(r"[A-Z_]{1,80}|[a-z_.-]{1,80}")
_LETTERS_AND_DIGITS = re.compile(r"(?=[^\W\d_]++\d)[^\W_]{6,}+")
_WRAPPER = re.compile(r"(?:new )?[\w.:]{1,60}+\((?=[bruf]?[\"'])")
_NEXT_ARGUMENT = re.compile(rf"{NEXT_ARGUMENT}|\(")
_OPENING = re.compile(r"""[bruf]{0,2}(\\*+)("{3}|'{3}|["'`“])|(\*\*)""")
_BARE = re.compile(rf"""(?:[^\s"'\\{ITEM_BREAK}]++|\\(?![nrt"'\\])|["'](?=[\w!@#$%^&*]))*+""")
_REST_OF_LINE = re.compile(rf"""(?:[^\r\n"'\\{ITEM_BREAK}]|'(?=\w)){{0,200}}+""")
_WORDS_ALONE = re.compile(r"[^\s/]++(?: [^\s/=-][^\s/=]*+){1,6}")
_SCHEME = re.compile(r"(?:bearer|basic|token|apikey|api-key|bot|key|ssws|splunk) ", re.IGNORECASE)
_VALUE_APART = re.compile(
    r"""(?:[^\w\r\n]|\\n|\n){1,40}+(?:value|val|text|default)\\*+["']?[ \t]?[:=>][ \t]{0,8}+"""
    r"""|[^"'\n]{0,40}+\\*+["']\)?\.(?:fill|type|send_?keys)\(""",
    re.IGNORECASE,
)
_NOT_A_VALUE = re.compile(
    r"(?:true|false|null|none|nil|undefined|\*+|\$\{?\w+\}?)$|[{\[(<]|$", re.I
)
_PROGRAMS = frozenset(
    "python python3 pytest node npm npx yarn pnpm go cargo make uv psql mysql docker git curl "  # noqa: SIM905
    "bash sh java mvn bundle gh aws kubectl terraform".split()
)
_INTRODUCED = re.compile(r"(?:\bENV|\bset(?: \S{1,80}:)?|\bsetx|\blogin \S{1,80}|\n|^)[ \t]{0,8}$")
_MAX_VALUE = 8192
_LONGEST_UNMASKED = 512


def named_values(text: str) -> Iterator[Span]:
    position = 0
    while found := _NAME.search(text, position):
        name, before = found["name"], found["before"] or ""
        # The name may in turn be the first word of a label: "API key".
        position = found.start("name") if found["flag"] is not None and before else found.end()
        if not (
            kind_of_name(name)
            or (before and kind_of_name(before + name) and not kind_of_name(before))
        ):
            position = position if found["tag"] is None else found.end("name")
            continue
        label = name if kind_of_name(name) == "secret" else before + name
        span = _value_of(text, found)
        value = text[slice(*span)] if span else ""
        # Were a long value left, each name inside it would have it read again.
        kind = "secret" if len(value) > _LONGEST_UNMASKED else None
        if span and (kind := kind or kind_of(label, value) or kind_of(name, value)):
            yield (*span, kind)
            position = span[1]
        elif found["flag"] is None or not before:
            position = found.end("name")


def _value_of(text: str, found: re.Match[str]) -> tuple[int, int] | None:
    name, start = found["name"], found.start("name")
    # A test runner's word, or a verb.
    sign = found["assigned"] or ""
    is_verb = name == "PASS" or not sign or (sign.endswith(" ") and found["before"])
    if name.lower() == "pass" and "=" not in sign and is_verb and not found["tag"]:
        return None
    is_secret = kind_of_name(name) in ("secret", "maybe") or name.lower() == "key"
    if found["assigned"] is not None:
        return _assigned(text, found) if is_secret else _number_at(text, found.end())
    if not is_secret:
        return _number_at(text, found.end()) if found["tag"] is not None else None
    if element := _ELEMENT_APART.match(text, found.end("name")):
        return element.span(element.lastindex or 0)
    if apart := _VALUE_APART.match(text, found.end("name")):
        return _value_at(text, apart.end())
    if found["tag"] is not None:
        closing = "]]>" if found["tag"].endswith("[") else "</"
        end = text.find(closing[0], found.end(), found.end() + _MAX_VALUE)
        is_element = text[start - 1 : start] in ("<", ":") and text.startswith(closing, end)
        return (found.end(), end) if is_element and text[found.end() : end].strip() else None
    return _argument_after(text, found)


def _assigned(text: str, found: re.Match[str]) -> tuple[int, int] | None:
    start = found.end()
    if ":" in found["assigned"]:
        if typed := _TYPE.match(text, start):
            return _value_at(text, typed.end())
        if below := _BELOW.match(text, start):
            return _lines_below(text, below)
    elif text[found.start("name") - 1] == ";" and text.startswith("{", start):
        # In a connection string, braces are quotes.
        end = text.find("}", start, start + _MAX_VALUE)
        return (start + 1, end) if end > 0 else None
    if wrapper := _WRAPPER.match(text, start):
        span = _value_at(text, wrapper.end())
        # `getenv("API_KEY", "x")` only names it again.
        is_name = span and _VARIABLE.fullmatch(text, *span) and kind_of_name(text[slice(*span)])
        return None if is_name else span
    return _value_at(text, start, found)


def _lines_below(text: str, below: re.Match[str]) -> tuple[int, int] | None:
    """YAML's block, or one word that stands alone on the next line."""
    lines = rf"[^\r\n]*+(?:\r?\n{below[1]}[^\r\n]*+)*+" if below[0][0] in "|>" else r"[^\s(]++$"
    found = re.compile(lines, re.MULTILINE).match(text, below.end())
    return found.span() if found and not found[0].endswith(":") else None


def _argument_after(text: str, found: re.Match[str]) -> tuple[int, int] | None:
    name, start = found["name"], found.start("name")
    gap = _NEXT_ARGUMENT.match(text, found.end())
    if gap is None or not (span := _value_at(text, gap.end())):
        return None
    value, is_quoted = text[slice(*span)], span[0] > gap.end()
    if value.startswith("-"):
        return None
    if name.startswith("-"):
        return span
    if "," in gap[0]:
        # A pair, or a call such as `fill("#password", "x")`, and not a list of names.
        return span if re.match(r"""\\*["'] ?[)\]]""", text[span[1] : span[1] + 12]) else None
    is_setting = _INTRODUCED.search(text, max(0, start - 100), start) and not value.isalpha()
    is_telling = not name.isalpha() and _LETTERS_AND_DIGITS.fullmatch(value)
    return span if is_quoted or ((is_setting or is_telling) and ITEM_BREAK not in gap[0]) else None


def _value_at(text: str, start: int, found: re.Match[str] | None = None) -> tuple[int, int] | None:
    if opening := _OPENING.match(text, start):
        return _quoted(text, opening)
    if scheme := _SCHEME.match(text, start):
        start = scheme.end()
    bare = _BARE.match(text, start, start + _MAX_VALUE)
    value = bare[0] if bare else ""
    if found:
        value = _whole_value(text, start, value, found)
    value = value.rstrip(",;)}]>`") if len(value) > 1 else value
    value = value[:-1] if value.endswith(".") and len(value) > 4 else value
    return None if _NOT_A_VALUE.match(value) else (start, start + len(value))


def _whole_value(text: str, start: int, value: str, found: re.Match[str]) -> str:
    """Where it ends depends on what it stands in: a URL, a connection string, a line of its own."""
    begins = found.start("name")
    opener, name = text[begins - 1 : begins], found["name"].lower()
    rest = _REST_OF_LINE.match(text, start)
    line = rest[0].rstrip() if rest else ""
    if opener in ("?", "&") and opener:
        return value.partition("&")[0]
    if opener == ";":
        return line.partition(";")[0]
    if value.startswith("["):
        return value
    if name.endswith(("authorization", "cookie")) and ":" in found["assigned"]:
        return max(line, value, key=len)
    is_phrase = "pass" in name or "pw" in name or "mnemonic" in name or "secret" in name
    words = re.split(r"[,;.] | (?:and|for|to|on|at|in|with|#|\(|&&|\|)(?: |$)", line)[0]
    if is_phrase and _WORDS_ALONE.fullmatch(words) and words.split()[1] not in _PROGRAMS:
        ends_line = len(words) == len(line) or value.isalpha()
        return words if ends_line and not words.endswith(":") else value
    return value.partition(";")[0] if re.search(r";\w[\w ]*=", value) else value


def _quoted(text: str, opening: re.Match[str]) -> tuple[int, int] | None:
    """Escaped to any depth: a quote closes it only with as many backslashes as opened it."""
    start, slashes = opening.end(), opening[1] or ""
    quote = (opening[2] or opening[3]).replace("“", "”")
    closing = re.compile(rf"(?<!\\){re.escape(slashes + quote)}")
    found = closing.search(text, start, start + _MAX_VALUE)
    end = found.start() if found else min(len(text), start + _MAX_VALUE)
    return (start, end) if end > start else None


def _number_at(text: str, start: int) -> tuple[int, int] | None:
    found = re.compile(r"""\\*+["']?([A-Z]{0,2}[+(]?\d[\d ().-]{4,24}\d[A-Z]?)(?![\w:])""").match(
        text, start
    )
    return found.span(1) if found else None
