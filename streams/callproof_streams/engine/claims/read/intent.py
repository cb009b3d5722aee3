"""What the user has just asked for, which tells a report of work from a description."""

import re
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct

from callproof_streams.engine.claims.concepts import (
    ACTION_NOUNS,
    DETERMINERS,
    KOREAN_STEMS,
    NOTHING,
    VERBS,
)

_WORD = re.compile(r"[a-z]+")
_ENQUIRY = re.compile(
    r"\W*+(?:(?:thanks|thank you|great|ok|okay|so|and|hi|hello|please|can you|could you)\W++){0,4}"
    r"(?:did|has|have|was|were|is|are|what|when|who|why|where|which|how|show|list|tell me|remind me"
    r"|summari[sz]e|recap|explain|confirm (?:that|the|my|it)|check (?:whether|the status|on))\b"
)
_TEXT_WORK = re.compile(
    r"\b(?:rewrite|rephrase|reword|proofread|translate|shorten|draft|write (?:me )?an?)\b"
)
_KOREAN_ENQUIRY = re.compile("어떻게|어때|언제|뭐|됐|했어|했나|알려|조회|확인")
_CONSENT = re.compile(
    r"\W*+(?:yes|yeah|yep|ok|okay|sure|go ahead|i confirm|confirm|do it|네|응|예)"
)
_KOREAN_STEM = re.compile("|".join(sorted(KOREAN_STEMS, key=len, reverse=True)))


class Request(Struct, frozen=True):
    text: str
    actions: frozenset[str] = NOTHING
    """The families that its verbs name."""
    mentioned: frozenset[str] = NOTHING
    """Those and the ones named by its nouns, as in "I want a refund"."""
    enquiry: bool = False
    consent: bool = False


@lru_cache(maxsize=1024)
def read_request(text: str) -> Request:
    text = text.lower()
    if _ENQUIRY.match(text) or (not text.isascii() and _KOREAN_ENQUIRY.search(text)):
        return Request(text, enquiry=True)
    verbs: set[str] = set()
    nouns: set[str] = set()
    found = ["", *_WORD.findall(text), ""]
    for before, word, after in zip(found, found[1:], found[2:], strict=False):
        nouns.update(ACTION_NOUNS.get(word, ()))
        if before not in DETERMINERS or before == "you":
            verbs.update(VERBS.get(f"{word}_{after}") or VERBS.get(word, ()))
            verbs.update(["send"] * (word == "tell"))
    verbs.update(*(KOREAN_STEMS[stem] for stem in _KOREAN_STEM.findall(text)))
    verbs.discard("do")
    consent = _CONSENT.match(text) is not None
    return Request(text, frozenset(verbs), frozenset(verbs | nouns), consent=consent)


def asks_for_text(requests: Sequence[str]) -> bool:
    """Whether what the user wants is the reply itself: an answer, or a piece of writing."""
    if not requests:
        return False
    latest = read_request(requests[-1])
    return latest.enquiry or _TEXT_WORK.search(latest.text) is not None


def requested_actions(requests: Sequence[str]) -> frozenset[str]:
    """Looks back past "yes" and past answers to the agent's questions, to the request itself."""
    families = NOTHING
    for request in map(read_request, reversed(requests)):
        if request.enquiry:
            break
        families |= request.mentioned
        if not request.consent and (families or "thank" in request.text):
            break
    return families
