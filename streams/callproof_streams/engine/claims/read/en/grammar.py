"""English: puts its grammar behind the interface that every language has."""

import re
from collections.abc import Iterator

from callproof_streams.engine.claims.concepts import (
    ACTION_NOUNS,
    CONTAINERS,
    KINDS,
    PAST,
    PROSE,
    READING_VERBS,
    VERBS,
    by_past_form,
    singular,
    words,
)
from callproof_streams.engine.claims.model import Statement
from callproof_streams.engine.claims.read.en.actions import read_actions
from callproof_streams.engine.claims.read.en.classes import (
    ADVERBS,
    AUXILIARIES,
    CLASSES,
    DETERMINERS,
    FUNCTION_WORDS,
    NUMBERS,
    PREPOSITIONS,
    RELATIVES,
    WORDS,
)
from callproof_streams.engine.claims.read.en.runs import RUN_WORDS, read_runs
from callproof_streams.engine.claims.read.en.verbs import TRIGGERS
from callproof_streams.engine.claims.read.language import Language, Word
from callproof_streams.engine.claims.read.languages import ascii_words
from callproof_streams.engine.claims.read.prose import Sentence

_WORD = re.compile(r"(?<![\w'])[a-z]{2,}+(?![\d_])")
_TOLD = re.compile(r"\b(?:been|was|got) ([a-z]+)")
_TRIGGERS = frozenset(word.encode() for word in TRIGGERS | RUN_WORDS)
_LOOKUP_WORDS = frozenset(word.encode() for word in CLASSES["lookup_triggers"])
_SMALL = FUNCTION_WORDS | RELATIVES | NUMBERS.keys() | CLASSES["small"]
_NOUNS = KINDS.keys() | CONTAINERS | PROSE | ACTION_NOUNS.keys()
_PHRASE_ENDS = PREPOSITIONS | RELATIVES | AUXILIARIES | words("and or but so where")
_OPENING = DETERMINERS | ADVERBS | NUMBERS.keys() | CLASSES["small"] | words("for up new")
_IDLE = by_past_form(READING_VERBS | CLASSES["mental"])
_ENGLISH_ENDINGS = ("ed", "ing", "ly", "ness", "ght", "ful", "ow", "ck", "ty", "ay", "ous", "th")


def _verb(word: str) -> str:
    if word in VERBS or word in READING_VERBS:
        return word
    stem = word.removesuffix("ing")
    plain = [
        each for each in (stem, stem + "e", stem[:-1]) if each in VERBS or each in READING_VERBS
    ]
    return plain[0] if plain and stem != word else PAST.get(word) or _IDLE.get(word, "")


def _word(text: str) -> Word:
    noun = singular(text)
    known = noun in _NOUNS or text.endswith(_ENGLISH_ENDINGS) or noun in CLASSES["everyday"]
    return Word(noun, noun if known else "", _verb(text))


class English(Language):
    def statements(self, sentence: Sentence) -> Iterator[Statement]:
        runs = list(read_runs(sentence, self))
        yield from runs
        for said in read_actions(sentence):
            if not any(run.start < said.end and said.start < run.end for run in runs) or (
                said.voice == "own" and said.start < runs[0].start
            ):
                yield said

    def content_words(self, text: str) -> list[Word]:
        return [_word(word) for word in _WORD.findall(text) if word not in _SMALL]

    def may_claim(self, text: str) -> bool:
        return not _TRIGGERS.isdisjoint(ascii_words(text)) or (
            " let " in text and " let me" not in text
        )

    def may_look_up(self, text: str) -> bool:
        return not _LOOKUP_WORDS.isdisjoint(ascii_words(text))

    def requested_verbs(self, text: str) -> list[str]:
        found = ["", *re.findall("[a-z]+", text), ""]
        verbs = []
        for before, word, after in zip(found, found[1:], found[2:], strict=False):
            if before not in DETERMINERS or before == "you":
                phrase = f"{word}_{after}"
                verbs.append(phrase if phrase in VERBS else "send" if word == "tell" else word)
        return verbs

    def told_verbs(self, text: str) -> list[str]:
        return [PAST[word] for word in _TOLD.findall(text) if word in PAST]

    def head_phrase(self, text: str) -> tuple[list[Word], list[Word]]:
        found = _WORD.findall(text)
        start = next((at for at, word in enumerate(found) if word not in _OPENING), len(found))
        if found[start : start + 1] and found[start] in AUXILIARIES - {"is", "are", "was", "were"}:
            return [Word(found[start])], []
        end = start
        while end < len(found) and found[end] not in _PHRASE_ENDS:
            if end > start and found[end] in CLASSES["listing"]:
                break
            end += 1
        own = [_word(word) for word in found[start:end] if word not in _SMALL]
        after = [_word(word) for word in found[end:] if word not in _SMALL]
        return own, [word for word in (*own[:-1], *after) if word.text not in CLASSES["listing"]]


LANGUAGE = English(WORDS)
