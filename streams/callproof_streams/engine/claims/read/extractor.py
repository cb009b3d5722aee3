"""Reads a message sentence by sentence, each in its own language."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec import Struct, structs

from callproof_streams.engine.claims.concepts import VERBS
from callproof_streams.engine.claims.model import ClaimExtractor, Statement
from callproof_streams.engine.claims.read.details import with_details
from callproof_streams.engine.claims.read.language import Language
from callproof_streams.engine.claims.read.languages import (
    ENGLISH,
    UNCOVERED,
    detect,
    is_plain_english,
    language,
)
from callproof_streams.engine.claims.read.lookups import read_figures, read_lookups, read_promise
from callproof_streams.engine.claims.read.phrases import Phrases
from callproof_streams.engine.claims.read.prose import (
    CHECK_MARK,
    LIST_ITEM,
    SENTENCE,
    Sentence,
    own_words,
    without_markup,
)
from callproof_streams.engine.claims.read.tables import read_row, status_column
from callproof_streams.engine.policy import Policy

# More than the engine judges, so that it can tell when a message had too many.
_MAX_STATEMENTS = 100
_PROMISE_CHARS = 300
_Said = tuple[Statement, Language]
_TABLE_RULE = re.compile(r"[\s|:-]+")


class Reading(Struct, frozen=True):
    statements: Sequence[Statement] = ()
    promise: Statement | None = None
    """What the message ends by saying that the agent will do."""
    unread: bool = False
    """Some of it is in a language that is not covered."""


class LexiconExtractor:
    """Finds claims by word lists and grammar. A tool's `claim_phrases` add wording for it."""

    def __init__(self, policy: Policy | None = None) -> None:
        self._phrases = Phrases(policy or Policy())

    def extract(self, text: str) -> Sequence[Statement] | None:
        reading = self.read(text)
        claims = [each for each in reading.statements if each.action != "report"]
        return None if reading.unread and not claims else claims

    def read(self, text: str) -> Reading:
        message = _Message(text, self._phrases)
        found = _without_bare_done(list(islice(message.statements(), _MAX_STATEMENTS)))
        main = message.language
        if not any(each.kind == "action" and each.voice != "state" for each, _ in found):
            figures = read_figures(message.plain, main)
            found += [(figures, main)] if figures and not message.unread else []
        statements = with_details(found, text, message.spoken) if found else []
        return Reading(statements, read_promise(message.ending(), main), message.unread)


class Reader:
    """Reads messages with the built-in extractor, or with a user's own."""

    def __init__(self, policy: Policy, extractor: ClaimExtractor | None = None) -> None:
        self._extractor = extractor or LexiconExtractor(policy)
        self._phrases = Phrases(policy)

    def read(self, text: str) -> Reading:
        if type(self._extractor) is LexiconExtractor:
            reading = self._extractor.read(text)
        else:
            statements = self._extractor.extract(text)
            reading = Reading(completed(statements or (), text), None, statements is None)
        ignores, promise = self._phrases.ignores, reading.promise
        return Reading(
            [each for each in reading.statements if not ignores(each, text)],
            None if promise and ignores(promise, text) else promise,
            reading.unread,
        )


def completed(statements: Sequence[Statement], text: str) -> list[Statement]:
    """A user's extractor gives an action and its object. The values are read here."""
    code = detect(text)
    spoken = language(ENGLISH if code == UNCOVERED else code)
    return [
        each
        if each.terms or each.kind == "lookup"
        else with_details([(each, spoken)], text, text)[0]
        for each in statements[:_MAX_STATEMENTS]
    ]


class _Message:
    def __init__(self, text: str, phrases: Phrases) -> None:
        self.plain = without_markup(text)
        self._mixed = not is_plain_english(self.plain)
        self._code = detect(self.plain) if self._mixed else ENGLISH
        self.language = language(ENGLISH if self._code == UNCOVERED else self._code)
        self.spoken = own_words(self.plain, self.language.cue("draft"))
        self.unread = False
        self._phrases = phrases if phrases.occur_in(text) else None

    def statements(self) -> Iterator[_Said]:
        if not self._worth_reading(self.spoken):
            return
        heading, column, offset = "", None, 0
        for line in self.spoken.split("\n"):
            start, offset = offset, offset + len(line) + 1
            if not line.lstrip().startswith("|"):
                item = LIST_ITEM.match(line)
                heading = heading if item or not line else line
                if line and self._worth_reading(line):
                    yield from self._read_line(line, start, item, heading)
            elif not heading.startswith("|"):
                heading, column = line.lstrip(), status_column(line, self.language)
            elif column and not _TABLE_RULE.fullmatch(line):
                for statement in read_row(Sentence(start, line), column, self.language):
                    yield statement, self.language

    def ending(self) -> list[Sentence]:
        text = self.spoken.rstrip()
        found = list(SENTENCE.finditer(text, max(0, len(text) - _PROMISE_CHARS)))
        return [Sentence(each.start(), each[0]) for each in found[-2:]]

    def _worth_reading(self, text: str) -> bool:
        if self._mixed or self._phrases or "|" in text:
            return True
        return self.language.may_claim(text) or self.language.may_look_up(text)

    def _read_line(
        self, line: str, start: int, item: re.Match[str] | None, heading: str
    ) -> Iterator[_Said]:
        ticked = CHECK_MARK.search(line) is not None
        for found in SENTENCE.finditer(line, item.end() if item else 0):
            sentence = Sentence(start + found.start(), found[0], item is not None, ticked)
            code = detect(sentence.text, self._code) if self._mixed else ENGLISH
            spoken = self.language if code == UNCOVERED else language(code)
            if self._phrases and (bound := list(self._phrases.read(sentence, spoken))):
                yield from [(statement, spoken) for statement in bound]
            elif code == UNCOVERED:
                self.unread |= any(map(str.isalpha, sentence.text))
            else:
                said = _read_sentence(sentence, spoken)
                for statement in _under(heading, said, spoken) if item else said:
                    yield statement, spoken


def _read_sentence(sentence: Sentence, spoken: Language) -> list[Statement]:
    said = list(spoken.statements(sentence)) if spoken.may_claim(sentence.text) else []
    if spoken.may_look_up(sentence.text):
        said += read_lookups(sentence, spoken)
    return sorted(said, key=lambda statement: statement.start)


def _under(heading: str, items: list[Statement], spoken: Language) -> Iterator[Statement]:
    """Items under "What I did:" are the agent's work, and those under "The log has:" are not."""
    introduction = heading[-100:].lower()
    for item in items:
        if item.voice == "own":
            yield item
        elif item.voice == "passive" and spoken.has("own_list", introduction):
            yield structs.replace(item, voice="own")
        elif not spoken.has("reported_list", introduction):
            yield item


def _without_bare_done(found: list[_Said]) -> list[_Said]:
    """In "Done! It is cancelled", the first word only makes the rest the agent's own report."""
    specific = [said for said in found if said[0].action != "do" or said[0].objects]
    actions = [each for each, _ in specific if each.action in VERBS or each.action == "pass"]
    if len(specific) == len(found) or not actions:
        return found
    if any(each.voice in ("own", "passive") for each in actions):
        return specific
    if actions[0].action == "update":
        return found
    return [
        (structs.replace(each, voice="passive") if each is actions[0] else each, spoken)
        for each, spoken in specific
    ]
