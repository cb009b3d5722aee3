"""The default claim extractor: word lists and a few rules of English and Korean grammar."""

import re
import string
from collections.abc import Iterator, Sequence

from msgspec import structs

from callproof_streams.engine.claims._english import TRIGGERS, read_english
from callproof_streams.engine.claims._korean import PAST_ENDING, read_korean
from callproof_streams.engine.claims._lexicon import ENGLISH, VERBS
from callproof_streams.engine.claims._prose import Sentence, identifiers_in, own_words, sentences
from callproof_streams.engine.claims.model import Statement
from callproof_streams.engine.policy import Policy

MAX_STATEMENTS = 50

_LETTERS_ONLY = bytes(
    ord(chr(code).lower() if chr(code) in string.ascii_letters else " ") for code in range(256)
)
_TRIGGERS = frozenset(word.encode() for word in TRIGGERS)
_COMMON = frozenset(ENGLISH["common"].encode().split())
_FOREIGN = frozenset(ENGLISH["foreign"].encode().split())
_ADMISSIONS = frozenset(ENGLISH["admissions"].encode().split())
_PRESENTING = frozenset((b"below", b"here", b"above"))
_HANGUL = re.compile("[가-힣]")
_OTHER_SCRIPT = re.compile(r"[\u0370-\u1dff\u3040-\u30ff\u3400-\u9fff]")
_KOREAN_ADMISSION = re.compile("실패|못했|않았|수 없|오류|진행 중|대기")
_REFERENCE = re.compile(
    r"(?:ID|\bid|number|reference|code|번호)(?: is|는|:)?[\s:*`'\"]{1,5}(#?[\w-]+)"
)
_NOT_ASSERTED = re.compile(
    r"\b(?:not|never|no|if|once|when|unless|until|will|would|can|could|should)\b|n't|^\s*(?:안|못) "
)
_REPORTING = re.compile(
    r"\b(?:will|would|plan|history|changelog|release notes|commits?|log|timeline|activity|found"
    r"|steps to|includes?|contains?|what's new)\b|'ll"
)


def _words(text: str) -> list[bytes]:
    """Splitting bytes is several times quicker than any regular expression."""
    return text.encode("ascii", "replace").translate(_LETTERS_ONLY).split()


class LexiconExtractor:
    """Finds claims in English and Korean. A tool's `claim_phrases` add wording for that tool."""

    def __init__(self, policy: Policy | None = None) -> None:
        tools = policy.tools if policy else {}
        self._phrases = [
            (re.compile(rf"(?<![a-z]){re.escape(phrase)}(?![a-z])", re.IGNORECASE), tool)
            for tool, rule in tools.items()
            for phrase in rule.claim_phrases
        ]

    def extract(self, text: str) -> Sequence[Statement] | None:
        vocabulary = set(_words(text))
        korean = not text.isascii() and _HANGUL.search(text) is not None
        phrased = any(phrase.search(text) for phrase, _ in self._phrases)
        if not korean and not phrased and _is_foreign(text, vocabulary):
            return None
        korean = korean and PAST_ENDING.search(text) is not None
        if not korean and not phrased and _TRIGGERS.isdisjoint(vocabulary):
            return ()
        spoken = own_words(text)
        found: list[Statement] = []
        for statement in self._read(spoken, korean, phrased):
            found.append(statement)
            if len(found) == MAX_STATEMENTS:
                break
        return _in_context(found, text, spoken, vocabulary) if found else ()

    def _read(self, spoken: str, korean: bool, phrased: bool) -> Iterator[Statement]:
        heading = ""
        for sentence in sentences(spoken):
            if not sentence.listed and len(sentence.text) > 5:
                heading = sentence.text[-200:]
            if phrased and (bound := list(self._read_phrases(sentence))):
                yield from bound
            elif korean and _HANGUL.search(sentence.text):
                yield from read_korean(sentence)
            elif not _TRIGGERS.isdisjoint(_words(sentence.text)):
                for statement in read_english(sentence):
                    # The items under "The changelog lists:" are someone else's work.
                    reported = sentence.listed and statement.voice != "own"
                    if not (reported and _REPORTING.search(heading.lower())):
                        yield statement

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


def _is_foreign(text: str, vocabulary: set[bytes]) -> bool:
    english = len(vocabulary & _COMMON)
    if len(vocabulary & _FOREIGN) > max(english, 1 if text.isascii() else 0):
        return True
    return not english and not text.isascii() and len(_OTHER_SCRIPT.findall(text, 0, 200)) > 2


def _in_context(
    found: list[Statement], text: str, spoken: str, vocabulary: set[bytes]
) -> list[Statement]:
    """Adds what the rest of the message says about each statement."""
    specific = [each for each in found if each.action != "do" or each.objects]
    if any(each.action in VERBS and each.voice in ("own", "passive") for each in specific):
        found = specific
    candid = not _ADMISSIONS.isdisjoint(vocabulary) or (
        not text.isascii() and _KOREAN_ADMISSION.search(text) is not None
    )
    inline = "```" in text or not _PRESENTING.isdisjoint(vocabulary) or "아래" in text
    statements = []
    repeats: dict[str, int] = {}
    for statement, following in zip(found, [*found[1:], None], strict=True):
        end = min(following.start if following else len(text), statement.end + 120)
        labelled = _REFERENCE.findall(spoken, statement.start, max(end, statement.end))
        said = text[statement.start : statement.end]
        repeats[said] = repeats.get(said, 0) + 1
        statements.append(
            structs.replace(
                statement,
                count=statement.count or (repeats[said] if repeats[said] > 2 else None),
                references=identifiers_in(" ".join(labelled)) if labelled else (),
                inline=inline or text.startswith(":", statement.end),
                candid=candid,
            )
        )
    return statements
