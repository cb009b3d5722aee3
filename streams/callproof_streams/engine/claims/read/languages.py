"""Tells which language a text is in, and loads that language's folder on first use.

A folder's markers.txt holds its commonest words. For a language in a script of its own, it holds
`script` and `grammar` lines instead: patterns for a letter, and for a sign of a real sentence.
"""

import re
import string
from functools import cache, lru_cache
from importlib import import_module
from importlib.resources import files

from callproof_streams.engine.claims.read.language import Language

ENGLISH = "en"
UNCOVERED = "?"

_FOLDER = files(__package__)
_LETTERS_ONLY = bytes(
    ord(chr(code).lower() if chr(code) in string.ascii_letters else " ") for code in range(256)
)
_LATIN_WORD = re.compile(r"(?<![\w@./#-])(?:e-)?+[a-zß-ɏḀ-ỿ]++(?![\w@/]|\.\w)")
_NOT_ASCII_LETTER = re.compile(r"[^\W\d_a-zA-Z]")
_OTHER_SCRIPT = re.compile(r"[\u0370-\u1dff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")


def _lines(*path: str) -> list[str]:
    text = _FOLDER.joinpath(*path).read_text(encoding="utf-8")
    return [line for line in text.splitlines() if line and not line.startswith("#")]


_FOLDERS = sorted(each.name for each in _FOLDER.iterdir() if (each / "markers.txt").is_file())
_LINES = {code: _lines(code, "markers.txt") for code in _FOLDERS}
_SCRIPTS = {
    code: tuple(line.partition(" ")[2] for line in lines)
    for code, lines in _LINES.items()
    if lines[0].startswith("script ")
}
_MARKERS = {
    code: frozenset(" ".join(lines).split())
    for code, lines in _LINES.items()
    if code not in _SCRIPTS
}
_UNCOVERED_MARKERS = [frozenset(line.split()) for line in _lines("uncovered.txt")]
_LATIN = [code for code in _MARKERS if code != ENGLISH]
_OTHERS = frozenset[str]().union(*map(_MARKERS.__getitem__, _LATIN), *_UNCOVERED_MARKERS)
# A word such as "a" or "no" is no sign either way, and neither is a single letter.
_ENGLISH_MARKERS = frozenset(word.encode() for word in _MARKERS[ENGLISH] - _OTHERS)
_FOREIGN_MARKERS = frozenset(word.encode() for word in _OTHERS - _MARKERS[ENGLISH] if len(word) > 1)


@cache
def language(code: str) -> Language:
    loaded: Language = import_module(f"{__package__}.{code}.grammar").LANGUAGE
    return loaded


def ascii_words(text: str) -> list[bytes]:
    """Splitting bytes is several times quicker than any regular expression."""
    return text.encode("ascii", "replace").translate(_LETTERS_ONLY).split()


def is_plain_english(text: str) -> bool:
    found = ascii_words(text)
    return (
        _FOREIGN_MARKERS.isdisjoint(found)
        and not _ENGLISH_MARKERS.isdisjoint(found)
        and (text.isascii() or not _NOT_ASCII_LETTER.search(text))
    )


def detect(text: str, around: str | None = None) -> str:
    """A language's code, or `UNCOVERED`. `around` is that of the message that it is part of."""
    if is_plain_english(text):
        return ENGLISH
    text = text[:2000]
    found = set(_LATIN_WORD.findall(text.lower()))
    english = len(found & _MARKERS[ENGLISH])
    if not text.isascii() and (code := _by_script(text, english, around)):
        return code
    scores = {code: len(found & markers) for code, markers in _MARKERS.items()}
    scores[UNCOVERED] = max([len(found & markers) for markers in _UNCOVERED_MARKERS])
    best = max(scores.values())
    likely = [code for code, score in scores.items() if score == best]
    if around in likely or (around and not best):
        return around
    if best and len(likely) == 1:
        return likely[0]
    return _by_vocabulary(text, [code for code in likely if code != UNCOVERED], bool(best))


def _by_script(text: str, english: int, around: str | None) -> str | None:
    """A name in another script does not make a sentence foreign."""
    if not (letters := len(_OTHER_SCRIPT.findall(text))):
        return None
    written = [code for code, (script, _) in _SCRIPTS.items() if re.search(script, text)]
    spoken = [code for code in written if re.search(_SCRIPTS[code][1], text)]
    if spoken:
        return spoken[0]
    if english or letters < 2:
        return None
    return around if around in written else written[-1] if written else UNCOVERED


def _by_vocabulary(text: str, likely: list[str], has_markers: bool) -> str:
    """For a text too short to have telling small words."""
    lowered = text.lower()
    found = _LATIN_WORD.findall(lowered)
    # A name, a number or one word of data says nothing in any language.
    says_nothing = not any(each in text for each in found) and not text.rstrip().endswith(
        ("!", ".")
    )
    if not found or (says_nothing and not has_markers and len(found) > 1):
        return ENGLISH
    known = {code: _known_words(code, lowered) for code in likely if code == ENGLISH}
    if known.get(ENGLISH, 0) * 2 <= len(found):
        known = {code: _known_words(code, lowered) for code in likely}
    best = max(known, key=lambda code: (known[code], code == ENGLISH), default=UNCOVERED)
    if has_markers or known[best]:
        return best
    return ENGLISH if _looks_like_data(text, found) else UNCOVERED


def _known_words(code: str, text: str) -> int:
    return sum([bool(word.noun or word.verb) for word in language(code).content_words(text)])


def _looks_like_data(text: str, found: list[str]) -> bool:
    return len(found) == 1 and text.isascii() and not text.rstrip().endswith(("!", "."))


def language_of_result(text: str) -> Language | None:
    """None for English, and for what gives no sign of another language."""
    if text.isascii() and _FOREIGN_MARKERS.isdisjoint(ascii_words(text)):
        return None
    code = detect(text)
    return None if code in (ENGLISH, UNCOVERED) else language(code)


def gloss(found: list[str]) -> list[str]:
    """The concepts in a tool's name or description that is not in English, with its verb first."""
    return list(_gloss(" ".join(found)))


@lru_cache(maxsize=1024)
def _gloss(text: str) -> tuple[str, ...]:
    if not text or is_plain_english(text):
        return ()
    codes = [code for code, (script, _) in _SCRIPTS.items() if re.search(script, text)] or _LATIN
    best: tuple[str, ...] = ()
    for code in codes:
        read = language(code).content_words(text)
        verbs = [word for word in read if word.verb]
        main = verbs[-1:] if language(code).verb_last else verbs[:1]
        nouns = [word.noun for word in read if word.noun and word not in main]
        concepts = (*[part for word in main for part in word.verb.split("_")], *nouns)
        if len(concepts) > len(best) and (main or not text.isascii()):
            best = concepts
    return best
