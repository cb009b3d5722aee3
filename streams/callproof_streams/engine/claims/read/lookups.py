"""Claims to have looked something up, figures given as a tool's, and promises to act."""

import re
from collections.abc import Iterator

from msgspec import structs

from callproof_streams.engine.claims.model import Statement, Value, Voice
from callproof_streams.engine.claims.read.language import Cue, Language
from callproof_streams.engine.claims.read.prose import Sentence, identifiers_in, lower

# The first that fits a sentence is taken, with or without "I checked" before it.
_FINDINGS: tuple[tuple[Cue, str, Voice], ...] = (
    ("found_none", "find_none", "own"),
    ("absent", "find_none", "state"),
    ("found", "find", "own"),
    ("exists", "find", "state"),
)
_SENTENCE_CHARS = 400
_FIGURE = re.compile(r"https?://|[$€£¥₩₹]\s?\d|\d(?:[.,]\d|\s?[%°€원円元]|\d\d)")
_FIGURE_KINDS = frozenset(("money", "number", "link"))
_MAX_FIGURES = 12


def read_lookups(sentence: Sentence, language: Language) -> Iterator[Statement]:
    text = lower(sentence.text[:_SENTENCE_CHARS])
    if text.rstrip().endswith(("?", "？")):
        return
    checked = _asserted(language, "checked", text)
    search = checked and _statement(sentence, checked, language, "check", "own")
    if search:
        yield search
    for cue, action, voice in _FINDINGS:
        if found := _asserted(language, cue, text):
            finding = _statement(sentence, found, language, action, voice)
            if search and action == "find_none":
                # What was looked for also narrows what was not found.
                narrowing = [word for word in search.qualifiers if word not in finding.qualifiers]
                finding = structs.replace(
                    finding,
                    values=(*finding.values, *search.values),
                    qualifiers=(*finding.qualifiers, *narrowing),
                )
            yield finding
            return


def _asserted(language: Language, cue: Cue, text: str) -> re.Match[str] | None:
    found = language.cue(cue).search(text)
    if found is None:
        return None
    clauses = text[: found.start()].split(",")
    supposed = language.has("unasserted", clauses[-1]) or (
        len(clauses) > 1 and language.has("unasserted", " ".join(clauses[0].split()[:1]))
    )
    return None if supposed else found


def _object_of(found: re.Match[str]) -> str:
    parts = found.groupdict()
    return next(filter(None, parts.values()), "")


def _statement(
    sentence: Sentence, found: re.Match[str], language: Language, action: str, voice: Voice
) -> Statement:
    what = _object_of(found)
    head, narrowing = language.head_phrase(what)
    values = language.locale.read(what)
    written = " ".join([value.written for _, value in values])
    start = found.start() + len(found[0]) - len(found[0].lstrip(" *-"))
    return Statement(
        sentence.start + start,
        sentence.start + max(found.end(), start + 1),
        action,
        tuple([word.noun or word.text for word in head][-5:]),
        identifiers_in(sentence.text[found.start() : found.end()]),
        _count(what, language) if action == "find" else None,
        voice,
        kind="lookup",
        values=tuple([value for _, value in values if value.kind != "number"]),
        qualifiers=tuple([word.text for word in narrowing if word.text not in written][:16]),
    )


def _count(what: str, language: Language) -> int | None:
    first = what.replace("*", "").split()[:1]
    if first and first[0].isdecimal() and len(first[0]) < 5:
        return int(first[0])
    number = language.words.values.numbers.get(first[0]) if first else None
    return int(number) if number and number > 1 else None


def read_figures(plain: str, language: Language) -> Statement | None:
    """The figures and links of a whole message, which only a source could have given it."""
    if not (first := _FIGURE.search(plain)):
        return None
    start = plain.rfind("\n", 0, first.start()) + 1
    text = lower(plain[start : start + 1500])
    if language.has("estimate", text):
        return None
    figures = [
        (at, _labelled(value, text[max(0, at - 40) : at], language))
        for at, value in language.locale.read(text, _FIGURE_KINDS)
        if value.role not in ("about", "shift") and _is_exact(value)
    ][:_MAX_FIGURES]
    if not figures:
        return None
    at = start + figures[0][0]
    line_end = plain.find("\n", at)
    return Statement(
        max(plain.rfind("\n", 0, at) + 1, at - 120),
        min(len(plain) if line_end < 0 else line_end, at + 120),
        "report",
        voice="own" if language.has("live", lower(plain[:1500])) else "state",
        kind="lookup",
        values=tuple([value for _, value in figures]),
    )


def _is_exact(value: Value) -> bool:
    """A small whole number or a year may come from anywhere."""
    form = value.forms[0]
    if value.kind != "number":
        return True
    if value.written.startswith("0") and "." not in form:
        return False
    is_year = len(form) == 4 and form.startswith(("19", "20")) and form == value.written
    return "." in form or value.unit.startswith(("%", "°")) or (len(form) > 2 and not is_year)


def _labelled(value: Value, lead: str, language: Language) -> Value:
    """Its `unit` becomes the words of its label: "the balance is"."""
    label = language.cue("figure_label").search(lead)
    if not label or value.kind == "link":
        return structs.replace(value, unit="")
    head, _ = language.head_phrase(re.split(r"[,.;\n]", lead[: label.end("what")])[-1])
    return structs.replace(value, unit=" ".join([word.noun or word.text for word in head[-3:]]))


def read_promise(sentences: list[Sentence], language: Language) -> Statement | None:
    """ "I'll do that now", in a message's last sentences, with no question or condition after."""
    for sentence in reversed(sentences):
        text = lower(sentence.text[:_SENTENCE_CHARS])
        if language.has("offer", text):
            return None
        if found := language.cue("promise").search(text):
            said = language.content_words(_object_of(found))
            at_once = language.has("at_once", text)
            verb = said[-1 if language.verb_last else 0].verb if said else "do" * at_once
            if not verb:
                return None
            objects = [word.noun or word.text for word in said if word.verb != verb or word.noun]
            start = sentence.start + found.start()
            end = sentence.start + found.end()
            return Statement(start, end, verb, tuple(objects[:4]), begun=at_once)
    return None
