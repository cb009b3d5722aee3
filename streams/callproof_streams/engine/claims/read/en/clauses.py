"""An English sentence as tokens, with the means to find its clauses and noun phrases."""

import re

from msgspec import Struct

from callproof_streams.engine.claims.concepts import (
    KINDS,
    PAST,
    words,
)
from callproof_streams.engine.claims.model import Voice
from callproof_streams.engine.claims.read.en.classes import (
    ADVERBS,
    AUXILIARIES,
    CLASSES,
    DETERMINERS,
    NUMBERS,
    PREPOSITIONS,
    RELATIVES,
)
from callproof_streams.engine.claims.read.prose import MASK, QUOTED, Sentence, lower

NEGATIONS = CLASSES["negations"]
UNASSERTED = CLASSES["unasserted"]
BREAKS = CLASSES["connectives"] | words("; : — – -")
PAUSES = BREAKS | words(", ( )")
WINDOW = 40
"""No rule looks further than this many tokens from a verb, which keeps the time linear."""

_TOKEN = re.compile(
    r"n't|[\w$#€£](?:[a-mo-z\d_@/-]++|n(?!'t)|[.,:](?=\d)|\.(?=\w))*+|'[a-z]++|[,;()—–]|:(?<!id:)"
    rf"|{MASK.pattern}|{QUOTED}++|-(?<=\s-)(?=\s)",
    re.ASCII,
)
_PADDING = [""] * 8
_PHRASE_ENDS = PAUSES | PREPOSITIONS | RELATIVES | AUXILIARIES | {"where"}
_SUBJECT_STARTS = DETERMINERS | words("and no none nothing there")
_FINITE = words("is are was were has have will would can could should 've 'll")
_INDIRECT = PREPOSITIONS | words("you him :")
_AFTER_INTRANSITIVE = PAUSES | PREPOSITIONS | ADVERBS | {"", "and"}


class Verb(Struct, gc=False):
    at: int
    action: str
    """Empty for a verb that changes nothing, which still lends its subject to the next one."""
    voice: Voice
    subject_end: int | None = None
    """Where the thing acted on comes before the verb, the token after it."""
    start: int = 0
    """The first token of its clause."""
    by_company: bool = False
    """Said with "we", which may be anyone who works there."""


class Clauses:
    """`tokens` ends in empty strings, so looking a little past either end finds "" there."""

    __slots__ = ("_lowered", "_spans", "length", "sentence", "tokens")

    def __init__(self, sentence: Sentence) -> None:
        self.sentence = sentence
        self._lowered = lower(sentence.text)
        tokens = _TOKEN.findall(self._lowered)
        self.length = len(tokens)
        self.tokens: list[str] = tokens + _PADDING
        self._spans: list[re.Match[str]] = []

    def span(self, first: int, end: int) -> tuple[int, int]:
        """Where some tokens lie in the sentence's text."""
        if not self._spans:
            self._spans = list(_TOKEN.finditer(self._lowered))
        return self._spans[first].start(), self._spans[end - 1].end()

    def before(self, at: int) -> int:
        """The nearest earlier token that is not an adverb."""
        limit = at - 4
        at -= 1
        while at > limit and self.tokens[at] in ADVERBS:
            at -= 1
        return at

    def back_to(self, at: int, stops: frozenset[str]) -> int:
        tokens, limit = self.tokens, max(0, at - WINDOW)
        while at > limit and tokens[at - 1] not in stops:
            at -= 1
        return at

    def on_to(self, at: int, stops: frozenset[str]) -> int:
        tokens, limit = self.tokens, min(self.length, at + WINDOW)
        while at < limit and tokens[at] not in stops:
            at += 1
        return at

    def starts_object(self, at: int) -> bool:
        word = self.tokens[at]
        return word in DETERMINERS or word in NUMBERS or (bool(word) and not word.isalpha())

    def lacks_object(self, verb_at: int) -> bool:
        return self.tokens[verb_at + 1] in _AFTER_INTRANSITIVE

    def clause_start(self, verb: Verb, previous_at: int) -> int:
        """Commas in a subject, as around a date, do not end its clause."""
        tokens = self.tokens
        active = verb.subject_end is None
        anchor = verb.at if verb.subject_end is None else verb.subject_end
        limit = self.back_to(anchor, BREAKS)
        for at in range(anchor - 1, limit - 1, -1):
            if tokens[at] == ",":
                if active or (tokens[at + 1] in _SUBJECT_STARTS and tokens[anchor - 1] != ","):
                    return at + 1 + (tokens[at + 1] == "and")
            elif (
                tokens[at] == "and"
                and tokens[limit] not in UNASSERTED
                and (limit <= previous_at < at or self._has_main_verb(limit, at))
            ):
                return at + 1
        return limit

    def _has_main_verb(self, start: int, end: int) -> bool:
        return not _FINITE.isdisjoint(
            self.tokens[start : min(end, self.on_to(start + 1, RELATIVES))]
        )

    def subject_start(self, start: int, end: int) -> int:
        """Past an opening such as "Additionally," or "I can confirm that"."""
        tokens = self.tokens
        if tokens[start] not in DETERMINERS and "," in tokens[start + 1 : min(end, start + 3)]:
            start = tokens.index(",", start) + 1
        if "that" in tokens[start + 1 : end]:
            that = tokens.index("that", start + 1)
            if not AUXILIARIES.isdisjoint(tokens[start:that]):
                return that + 1
        return start

    def owner(self, phrase_end: int, limit: int) -> int:
        """The end of "for order W1" after a noun phrase, which names the same target."""
        tokens = self.tokens
        if tokens[phrase_end] not in ("for", "in", "on", "from"):
            return phrase_end
        noun = phrase_end + 1 + (tokens[phrase_end + 1] in DETERMINERS)
        named = noun + 1 + (tokens[noun + 1] == "id")
        return named + 1 if tokens[noun] in KINDS and named < limit else phrase_end

    def target(self, verb: Verb, clause_end: int) -> tuple[int, int]:
        """The tokens of the noun phrase that is acted on."""
        tokens = self.tokens
        if verb.subject_end is None:
            first, limit = verb.at + 1 + (tokens[verb.at + 1] in _INDIRECT), clause_end
        else:
            first, limit = self.subject_start(verb.start, verb.subject_end), verb.subject_end
        end = first
        while end < limit and (tokens[end] not in _PHRASE_ENDS or self._continues(end)):
            end += 1
        return first, end

    def _continues(self, at: int) -> bool:
        """Past the small words of "all of the orders", "the order with ID 7" and "A1, A2"."""
        previous, word, following = self.tokens[at - 1], self.tokens[at], self.tokens[at + 1]
        if word == "of":
            return previous in ("all", "both", "each")
        if word == "with":
            return following in ("id", "ids")
        if word in (",", "(", ":"):
            return following in ("id", "ids") or (following[-1:].isdecimal() and len(following) > 3)
        return word == "that" and previous in PAST
