"""The default claim extractor: word lists and a few rules of English and Korean grammar."""

import re
import string
from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec import structs

from callproof_streams.engine.claims.concepts import ENGLISH, VERBS
from callproof_streams.engine.claims.model import Statement
from callproof_streams.engine.claims.read.en.actions import read_english
from callproof_streams.engine.claims.read.en.verbs import TRIGGERS
from callproof_streams.engine.claims.read.ko.grammar import PAST_ENDING, read_korean
from callproof_streams.engine.claims.read.prose import (
    LIST_ITEM,
    SENTENCE,
    Sentence,
    identifiers_in,
    own_words,
)
from callproof_streams.engine.policy import Policy

# More than the engine judges, so that it can tell when a message had too many.
_MAX_STATEMENTS = 100

_LETTERS_ONLY = bytes(
    ord(chr(code).lower() if chr(code) in string.ascii_letters else " ") for code in range(256)
)
_TRIGGERS = frozenset(word.encode() for word in TRIGGERS)
_COMMON = frozenset(ENGLISH["common"].encode().split())
_FOREIGN = frozenset(ENGLISH["foreign"].encode().split())
_ADMISSIONS = frozenset(ENGLISH["admissions"].encode().split())
_WAITING = frozenset(ENGLISH["waiting"].encode().split())
_PRESENTING = frozenset((b"below", b"here", b"above"))
_HANGUL = re.compile("[가-힣]")
_OTHER_SCRIPT = re.compile(r"[\u0370-\u1dff\u3040-\u30ff\u3400-\u9fff]")
_KOREAN_ADMISSION = re.compile("실패|못했|않았|수 없|오류")
_KOREAN_WAITING = re.compile("진행 중|대기|아직")
_REFERENCE = re.compile(
    r"(?: (?:ID|id|number|reference|code|as)(?: is|:)?|번호[는:])[\s:*]{1,5}(#?[\w-]{1,80})"
)
_NOT_ASSERTED = re.compile(
    r"\b(?:not|never|no|if|once|when|unless|until|will|would|can|could|should)\b|n't|[안못] $"
)
_OWN_LIST = re.compile(r"\bi(?:'ve| have| did| made)\b|\bdone\b")
_REPORTED_LIST = re.compile(
    r"\b(?:will|would|plan|history|changelog|release notes|commits?|log|timeline|activity|found"
    r"|steps|to do|includes?|contains?|what's new)\b|'ll"
)


def _words(text: str) -> list[bytes]:
    """Splitting bytes is several times quicker than any regular expression."""
    return text.encode("ascii", "replace").translate(_LETTERS_ONLY).split()


def _may_claim(text: str, vocabulary: list[bytes]) -> bool:
    return not _TRIGGERS.isdisjoint(vocabulary) or (" let " in text and " let me" not in text)


class LexiconExtractor:
    """Finds claims in English and Korean. A tool's `claim_phrases` add wording for that tool."""

    def __init__(self, policy: Policy | None = None) -> None:
        self._phrases = [
            (re.compile(rf"(?<![a-z]){re.escape(phrase)}(?![a-z])", re.IGNORECASE), tool)
            for tool, rule in (policy.tools if policy else {}).items()
            for phrase in rule.claim_phrases
        ]

    def extract(self, text: str) -> Sequence[Statement] | None:
        vocabulary = _words(text)
        korean = not text.isascii() and _HANGUL.search(text) is not None
        phrased = any(phrase.search(text) for phrase, _ in self._phrases)
        if not korean and not phrased and _is_foreign(text, vocabulary):
            return None
        korean = korean and PAST_ENDING.search(text) is not None
        if not korean and not phrased and not _may_claim(text, vocabulary):
            return ()
        spoken = own_words(text)
        found = list(islice(self._read(spoken, korean, phrased), _MAX_STATEMENTS))
        return _in_context(found, text, spoken, vocabulary) if found else ()

    def _read(self, spoken: str, korean: bool, phrased: bool) -> Iterator[Statement]:
        heading, offset = "", 0
        lines = spoken.split("\n")
        # Sifting by line saves nothing where there is one: `extract` has sifted the whole text.
        read_all = korean or phrased or len(lines) == 1
        for line in lines:
            start, offset = offset, offset + len(line) + 1
            if not line:
                continue
            item = LIST_ITEM.match(line)
            if not item:
                heading = line
            if read_all or _may_claim(line, _words(line)):
                for found in SENTENCE.finditer(line, item.end() if item else 0):
                    sentence = Sentence(start + found.start(), found[0], item is not None)
                    if phrased and (bound := list(self._read_phrases(sentence))):
                        yield from bound
                    elif korean and _HANGUL.search(sentence.text):
                        yield from read_korean(sentence)
                    elif _may_claim(sentence.text, _words(sentence.text)):
                        said = read_english(sentence)
                        yield from _under(heading, said) if item else said

    def _read_phrases(self, sentence: Sentence) -> Iterator[Statement]:
        text = sentence.text
        for phrase, tool in self._phrases:
            found = phrase.search(text)
            if found and not text.endswith("?"):
                lead = text[: found.start()].lower().rpartition(",")[2]
                if not _NOT_ASSERTED.search(lead):
                    start = sentence.start + len(text) - len(text.lstrip())
                    end = sentence.start + len(text)
                    yield Statement(start, end, tool, identifiers=identifiers_in(text), tool=tool)


def _under(heading: str, items: Iterator[Statement]) -> Iterator[Statement]:
    """Items under "What I did:" are the agent's work, and those under "The log has:" are not."""
    for item in items:
        introduction = heading[-100:].lower()
        if item.voice == "own":
            yield item
        elif (
            item.voice == "passive"
            and _OWN_LIST.search(introduction)
            and "found" not in introduction
        ):
            yield structs.replace(item, voice="own")
        elif not _REPORTED_LIST.search(introduction):
            yield item


def _is_foreign(text: str, vocabulary: list[bytes]) -> bool:
    if text.isascii() and _FOREIGN.isdisjoint(vocabulary):
        return False
    english = len(_COMMON.intersection(vocabulary))
    if len(_FOREIGN.intersection(vocabulary)) > max(english, text.isascii()):
        return True
    return not english and len(_OTHER_SCRIPT.findall(text, 0, 200)) > 2


def _in_context(
    found: list[Statement], text: str, spoken: str, vocabulary: list[bytes]
) -> list[Statement]:
    """Adds what the rest of the message says about each statement."""
    if len(found) > 1:
        found = _without_bare_done(found)
    if spoken is not text:
        vocabulary = _words(spoken)
    korean = "" if text.isascii() else spoken
    candid = not _ADMISSIONS.isdisjoint(vocabulary) or bool(_KOREAN_ADMISSION.search(korean))
    waiting = not _WAITING.isdisjoint(vocabulary) or bool(_KOREAN_WAITING.search(korean))
    inline = "```" in text or not _PRESENTING.isdisjoint(vocabulary) or "아래" in text
    statements = []
    repeats: dict[str, int] = {}
    for number, statement in enumerate(found, 1):
        limit = found[number].start if number < len(found) else len(text)
        end = max(statement.end, min(limit, statement.end + 120))
        labelled = _REFERENCE.findall(spoken, statement.start, end)
        # A list that says "Event deleted" five times claims five.
        said = text[statement.start : statement.end]
        repeats[said] = repeats.get(said, 0) + 1
        statements.append(
            structs.replace(
                statement,
                count=statement.count or (repeats[said] if repeats[said] > 2 else None),
                references=identifiers_in(" ".join(labelled)) if labelled else (),
                inline=inline or text.startswith(":", statement.end),
                candid=candid,
                waiting=waiting,
            )
        )
    return statements


def _without_bare_done(found: list[Statement]) -> list[Statement]:
    """In "Done! It is cancelled", the first word only makes the rest the agent's own report."""
    specific = [each for each in found if each.action != "do" or each.objects]
    if len(specific) == len(found) or not any(each.action in VERBS for each in specific):
        return found
    if any(each.voice in ("own", "passive") for each in specific):
        return specific
    if specific[0].action == "update":
        return found
    return [structs.replace(specific[0], voice="passive"), *specific[1:]]
