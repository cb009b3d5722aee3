"""What the user has just asked for, which tells a report of work from a description."""

from functools import lru_cache

from callproof_streams.engine.claims.concepts import ACTION_NOUNS, VERBS
from callproof_streams.engine.claims.model import Intent
from callproof_streams.engine.claims.read.language import Language
from callproof_streams.engine.claims.read.languages import ENGLISH, UNCOVERED, detect, language
from callproof_streams.engine.claims.read.prose import lower
from callproof_streams.engine.claims.terms import bag

# What is asked for stands at the start of a long message, or at its end.
_EDGE = 600
_WORD_CHARS = 1500
_KEPT_VALUES = frozenset(("money", "date", "time", "duration", "period"))
_MAX_VALUES = 16


def read_intent(text: str) -> Intent:
    return _short_intent(text) if len(text) < 200 else _intent(text)


def _intent(whole: str) -> Intent:
    edges = whole if len(whole) <= 2 * _EDGE else f"{whole[:_EDGE]} {whole[-_EDGE:]}"
    code = detect(edges)
    spoken = language(ENGLISH if code == UNCOVERED else code)
    text = lower(edges).replace("’", "'")
    nouns = [word.noun for word in spoken.content_words(text) if word.noun]
    terms, complete, _ = bag(
        whole if code == ENGLISH else f"{whole} {' '.join(nouns)}", _WORD_CHARS
    )
    enquiry = spoken.has("enquiry", text)
    verbs = set() if enquiry else _families(spoken.requested_verbs(text))
    named = () if enquiry else [family for noun in nouns for family in ACTION_NOUNS.get(noun, ())]
    return Intent(
        terms,
        tuple(sorted(verbs)),
        tuple(sorted(verbs.union(named))),
        enquiry,
        not enquiry and spoken.has("consent", text),
        tuple([value for _, value in spoken.locale.read(text, _KEPT_VALUES)][:_MAX_VALUES]),
        spoken.has("wants_text", text),
        spoken.has("thanks", text),
        not enquiry and spoken.has("follow_up", text),
        tuple(spoken.told_verbs(text)[:8]),
        _today(text, spoken),
        complete and "…[cut]" not in whole,
    )


_short_intent = lru_cache(maxsize=1024)(_intent)


def _families(verbs: list[str]) -> set[str]:
    return {family for verb in verbs for family in VERBS.get(verb, ())} - {"do"}


def _today(text: str, spoken: Language) -> str:
    if not (said := spoken.cue("today").search(text)):
        return ""
    dates = spoken.locale.read(text[said.end() : said.end() + 40], frozenset(("date",)))
    forms = [value.forms for _, value in dates if value.forms[0][0].isdigit()]
    return forms[0][0] if forms and len(forms[0]) == 1 else ""
