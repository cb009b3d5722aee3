"""What a language's folder gives the reader: words mapped to concepts, cues, and a grammar."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import msgspec
from msgspec import Struct

from callproof_streams.engine.claims.concepts import load
from callproof_streams.engine.claims.model import Statement, Status
from callproof_streams.engine.claims.read.prose import Sentence
from callproof_streams.engine.claims.read.values import Locale, Spelling

Cue = Literal[
    # Of a message.
    "admission", "outage", "waiting", "presenting", "draft", "estimate", "live", "status_header",
    "own_list", "reported_list",
    # Of a claim.
    "unasserted", "every", "exception", "settled", "owned", "reference", "topic", "recipients",
    "amount_line", "money_moved", "detail_label", "figure_label", "supposing", "negated_after",
    # Look-ups and promises. `what` is the group for their object.
    "checked", "found", "exists", "found_none", "absent", "promise", "offer", "at_once",
    # Of the user's message.
    "enquiry", "consent", "thanks", "wants_text", "follow_up", "today",
    # Of a result in prose.
    "result_error", "result_refusal", "result_success", "result_pending", "result_empty",
]  # fmt: skip


class Words(Struct, frozen=True, forbid_unknown_fields=True):
    """A language's words.toml."""

    cues: dict[Cue, str]
    """Verbose regular expressions, for lower-case text."""
    values: Spelling
    classes: dict[str, str] = {}
    """Lists of words, for its own grammar."""
    verbs: dict[str, str] = {}
    nouns: dict[str, str] = {}
    """Like `verbs`: from a concept's English word to this language's words for it."""


class Word(Struct, frozen=True, gc=False):
    """A content word. Where it is both a noun and a verb, it has both concepts."""

    text: str
    noun: str = ""
    verb: str = ""


def load_words(code: str) -> Words:
    return msgspec.convert(load("words", f"read/{code}"), Words)


def by_word(concepts: dict[str, str]) -> dict[str, str]:
    """A word under two concepts has the first."""
    pairs = [(word, concept) for concept, listed in concepts.items() for word in listed.split()]
    return dict(reversed(pairs))


class Language(ABC):
    verb_last = False

    def __init__(self, words: Words) -> None:
        self.words = words
        self._cues: dict[Cue, re.Pattern[str]] = {}

    @abstractmethod
    def statements(self, sentence: Sentence) -> Iterator[Statement]:
        """The actions that one sentence says are complete."""

    @abstractmethod
    def content_words(self, text: str) -> list[Word]:
        """Those of lower-case text, in order, without the small words."""

    def may_claim(self, text: str) -> bool:
        """A quick look, which saves reading most sentences."""
        return True

    def may_look_up(self, text: str) -> bool:
        return True

    def requested_verbs(self, text: str) -> list[str]:
        return [word.verb for word in self.content_words(text) if word.verb]

    def told_verbs(self, text: str) -> list[str]:
        """Verbs for what a user says has already happened."""
        return []

    def head_phrase(self, text: str) -> tuple[list[Word], list[Word]]:
        """A noun phrase's own words, with the main noun last, and the words that narrow it."""
        found = self.content_words(text)
        nouns = [word for word in found if word.noun]
        head = (nouns or found)[-1:] if self.verb_last else (nouns or found)[:1]
        return head, [word for word in found if word not in head and not word.verb]

    @cached_property
    def locale(self) -> Locale:
        return Locale(self.words.values)

    def cue(self, name: Cue) -> re.Pattern[str]:
        if (pattern := self._cues.get(name)) is None:
            pattern = re.compile(self.words.cues.get(name, "(?!)"), re.VERBOSE)
            self._cues[name] = pattern
        return pattern

    def has(self, name: Cue, text: str) -> bool:
        return self.cue(name).search(text) is not None

    def read_result(self, text: str, written: bool) -> Status:
        """A short result in prose. `written` if the call was to change something."""
        if self.has("result_error", text):
            return "error"
        if self.has("result_pending", text):
            return "pending"
        if self.has("result_success", text):
            return "success"
        return "error" if written and self.has("result_refusal", text) else "neutral"
