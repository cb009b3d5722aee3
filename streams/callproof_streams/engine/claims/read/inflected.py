"""The grammar that languages with participles and auxiliaries share.

Such a language's grammar.py conjugates its verbs. The `[classes]` of its words.toml hold lists of
words, and these verbose patterns, which see a lower-case clause with `_` for its verb:

    own, passive, past, state   the words around a participle that give it that voice
    impersonal                  around a third person's past: "se canceló"
    already                     what makes "we" forms past, where they are the present too
    managed                     around an infinitive that was carried out: "acabo de cancelar"
    bare                        a participle with no auxiliary that is still a report
    carried                     a participle that shares the auxiliary of the clause before it
    history                     what makes a passive a description of the past
    hearsay                     what makes the rest of the sentence someone else's word
    successfully, recap         what makes any voice the agent's own; what points back
    done                        a whole clause that means "done"
    passing                     a clause that says that the tests pass
"""

import re
from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple
from unicodedata import normalize

from callproof_streams.engine.claims.concepts import READING_VERBS
from callproof_streams.engine.claims.model import Statement, Voice
from callproof_streams.engine.claims.read.foreign import statement_of
from callproof_streams.engine.claims.read.language import Language, Word, Words, by_word
from callproof_streams.engine.claims.read.prose import Sentence, lower
from callproof_streams.engine.claims.read.values import any_of

Form = Literal["participle", "first", "we", "third", "infinitive", "other"]

_WORD = re.compile(r"(?<![\w@./#])[^\W\d_]++(?:-(?:mails?|vous|in)\b)?(?![\w@/]|\.\w)")
_VOICES: tuple[Voice, ...] = ("own", "passive", "past", "state")
_SENTENCE_CHARS = 1000
_CLAUSE_CHARS = 200
_COUNT = re.compile(r"(?<![\w#.,/-])(\d{1,3}|[^\W\d_]+) (?=[^\W\d_])")


class _Verb(NamedTuple):
    action: str
    form: Form
    stem: str
    tail: str
    """The words that must follow it, as in "dar de baja"."""


def without_accents(word: str) -> str:
    return normalize("NFD", word).encode("ascii", "ignore").decode()


class Inflected(Language):
    plural_endings: tuple[str, ...] = ("s", "es")

    def __init__(self, words: Words) -> None:
        super().__init__(words)
        self._classes = classes = words.classes
        self._small = frozenset(classes["small"].split())
        self._irregular = {
            infinitive: forms
            for infinitive, *forms in (each.split("/") for each in classes["irregular"].split())
        }
        nouns = by_word(words.nouns)
        self.nouns = {without_accents(word): noun for word, noun in nouns.items()} | nouns
        self._patterns: dict[str, re.Pattern[str]] = {}
        joining = rf"\s(?:{any_of(classes['joining'])})\s"
        self._breaks = re.compile(rf"(?<!\d)[,:]|[,:](?!\d)|[;¿—–]|\s-\s|{joining}")
        self._phrase_end = re.compile(rf"(?<!\w)(?:{any_of(classes['prepositions'])})(?!\w)")

    @abstractmethod
    def conjugate(self, infinitive: str, irregular: list[str]) -> Iterator[tuple[str, Form]]:
        """`irregular` is what follows it in the class of that name."""

    def noun_of(self, word: str) -> str:
        stems = (word.removesuffix(ending) for ending in ("", *self.plural_endings))
        return next(filter(None, map(self.nouns.get, stems)), "")

    @cached_property
    def _verbs(self) -> dict[str, list[_Verb]]:
        verbs: dict[str, list[_Verb]] = {}
        for entry, action in by_word(self.words.verbs).items():
            head, _, tail = entry.partition("_")
            forms = [*self.conjugate(head, self._irregular.get(head, []))]
            forms.append((without_accents(head), "other"))  # As in a tool's name.
            for word, form in forms:
                verb = _Verb(action, form, head[:-2], tail and f" {tail.replace('_', ' ')}")
                verbs.setdefault(word, []).append(verb)
        return {word: sorted(each, key=lambda v: -len(v.tail)) for word, each in verbs.items()}

    def _verbs_at(self, text: str, word: re.Match[str]) -> list[_Verb]:
        fitting = [v for v in self._verbs.get(word[0], ()) if text.startswith(v.tail, word.end())]
        return [verb for verb in fitting if verb.tail == fitting[0].tail]

    def _is(self, name: str, text: str) -> bool:
        if (pattern := self._patterns.get(name)) is None:
            written = self._classes.get(name, "(?!)").replace("_", "\x01")
            adverbs = rf"(?:\s(?:{any_of(self._classes['adverbs'])})\b)*"
            pattern = re.compile(written.replace("{adverbs}", adverbs), re.VERBOSE)
            self._patterns[name] = pattern
        return pattern.search(text) is not None

    def content_words(self, text: str) -> list[Word]:
        found = []
        for word in _WORD.finditer(text):
            if word[0] not in self._small and len(word[0]) > 1:
                verbs = self._verbs_at(text, word)
                found.append(Word(word[0], self.noun_of(word[0]), verbs[0].action if verbs else ""))
        return found

    def requested_verbs(self, text: str) -> list[str]:
        verbs = (self._verbs_at(text, word) for word in _WORD.finditer(text))
        return [v.action for each in verbs for v in each if v.form in ("infinitive", "other")]

    def told_verbs(self, text: str) -> list[str]:
        return [each.action for each in self.statements(Sentence(0, text))]

    def statements(self, sentence: Sentence) -> Iterator[Statement]:
        text = lower(sentence.text[:_SENTENCE_CHARS]).replace("*", " ")
        voice: Voice | None = None
        supposed = False
        for start, end in self._clauses(text):
            clause = text[start:end]
            if self._is("hearsay", clause):
                return
            # "If it was paid and sent" supposes both.
            supposed &= text[start - 1 : start] == " "
            if self._is("done", clause.strip(" .!¡✅")) and not supposed:
                yield Statement(sentence.start + start, sentence.start + end, "do", voice="passive")
            elif self._is("passing", clause) and not self.has("unasserted", clause):
                span = sentence.start + start, sentence.start + end
                yield Statement(*span, "pass", ("test",), voice="passive")
            elif not supposed:
                read = self._read(sentence, text, start, end, voice)
                voice = read.voice if read else None
                yield from filter(None, [read])
            supposed |= self.has("supposing", clause)

    def _clauses(self, text: str) -> Iterator[tuple[int, int]]:
        """Without the question that a sentence may end in."""
        if "¿" in text:
            text = text[: text.index("¿")]
        elif text.rstrip().endswith("?"):
            text = text[: max(0, text.rfind(","))]
        start = 0
        for found in self._breaks.finditer(text):
            yield start, min(found.start(), start + _CLAUSE_CHARS)
            start = found.end()
        yield start, min(len(text), start + _CLAUSE_CHARS)

    def _read(
        self, sentence: Sentence, text: str, start: int, end: int, before: Voice | None
    ) -> Statement | None:
        clause = text[start:end]
        for word in _WORD.finditer(clause):
            for verb in self._verbs_at(clause, word):
                lead, rest = clause[: word.start()], clause[word.end() + len(verb.tail) :]
                if verb.action in READING_VERBS or self.has("unasserted", lead):
                    continue
                around = " ".join(f"{lead} \x01 {rest}".split())
                is_label = ":" in (text[start - 1 : start], text[end : end + 1])
                if not (voice := self._voice(verb, around, before, is_label)):
                    continue
                if voice != "own" and self._is("history", around):
                    voice = "state"
                elif self._is("successfully", around):
                    voice = "own"
                nouns, phrase = self._object(lead, rest, verb, around)
                first = start + len(clause) - len(clause.lstrip())
                span = sentence.start + first, sentence.start + start + len(clause.rstrip(" .!"))
                written = sentence.text[start:end]
                return statement_of(
                    span, written, verb.action, verb.stem, nouns, voice, self._count(phrase),
                    recap=self._is("recap", clause),
                )  # fmt: skip
        return None

    def _voice(
        self, verb: _Verb, around: str, before: Voice | None, is_label: bool
    ) -> Voice | None:
        if verb.form == "first":
            return "own"
        if verb.form == "we":
            # It is also the present: "cancelamos los pedidos en un día".
            if self._is("already", around):
                return "own"
            return "passive" if self.has("owned", around) else "past"
        if verb.form == "third":
            return "passive" if self._is("impersonal", around) else None
        if verb.form == "infinitive":
            return "own" if self._is("managed", around) else None
        if verb.form == "other":
            return None
        if voice := next((each for each in _VOICES if self._is(each, around)), None):
            return voice
        if before and self._is("carried", around):
            return before
        # In "Enter your registered address", it only describes the noun.
        lead = _WORD.findall(around.partition("\x01")[0])
        is_headline = len(lead) < 2 or (self.noun_of(lead[0]) and not self.has("owned", around))
        if is_headline and self._is("bare", around):
            return "state" if is_label else "passive"
        return None

    def _object(self, lead: str, rest: str, verb: _Verb, around: str) -> tuple[list[str], str]:
        """Its nouns with the main one last, and the phrase that they are in."""
        follows = verb.form != "participle" or self._is("own", around)
        sides = (rest, lead) if follows and not self.verb_last else (lead, rest)
        phrases = [self._phrase_end.split(side)[0] for side in sides]
        for phrase in (*phrases, *sides[: self.verb_last or verb.action == "do"]):
            if nouns := [word.noun for word in self.content_words(phrase) if word.noun]:
                return nouns[:2][::-1], phrase
        unknown = [word.text for word in self.content_words(phrases[0]) if not word.verb]
        return unknown[:1], phrases[0]

    def _count(self, phrase: str) -> int | None:
        for found in _COUNT.finditer(phrase):
            count = (
                int(found[1]) if found[1].isdecimal() else self.words.values.numbers.get(found[1])
            )
            following = phrase[found.end() :].split()[0].strip(".!")
            if count and count > 1 and self.noun_of(following) and following not in self.nouns:
                return int(count)
        return None
