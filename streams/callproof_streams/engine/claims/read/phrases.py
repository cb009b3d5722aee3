"""Wording that the policy adds to what is a claim, or takes away."""

import re
from collections.abc import Iterator

from callproof_streams.engine.claims.model import Statement
from callproof_streams.engine.claims.read.language import Language
from callproof_streams.engine.claims.read.prose import Sentence, identifiers_in, lower
from callproof_streams.engine.policy import Policy

_CLAUSE_END = re.compile(r"[,;，、]")


def _pattern(phrase: str) -> re.Pattern[str]:
    spaced = r"[\s*_]+".join(map(re.escape, phrase.split())).replace("'", "['’]")
    return re.compile(rf"(?<![a-z]){spaced}(?![a-z])", re.IGNORECASE)


class Phrases:
    def __init__(self, policy: Policy) -> None:
        self._added = [
            (_pattern(phrase), tool)
            for tool, rule in policy.tools.items()
            for phrase in rule.claim_phrases
        ]
        self._ignored = [_pattern(phrase) for phrase in policy.claims.ignore]

    def occur_in(self, text: str) -> bool:
        return any(phrase.search(text) for phrase, _ in self._added)

    def read(self, sentence: Sentence, language: Language) -> Iterator[Statement]:
        text = sentence.text
        for phrase, tool in self._added:
            found = phrase.search(text)
            if not found or text.rstrip().endswith(("?", "？")):
                continue
            lead = _CLAUSE_END.split(lower(text[: found.start()]))[-1]
            tail = _CLAUSE_END.split(lower(text[found.end() :]))[0]
            if not language.has("unasserted", lead) and not language.has("negated_after", tail):
                start = sentence.start + len(text) - len(text.lstrip())
                ids = identifiers_in(text)
                yield Statement(start, sentence.end, tool, identifiers=ids, tool=tool)

    def ignores(self, statement: Statement, text: str) -> bool:
        """A phrase need only overlap the claim."""
        start = max(0, statement.start - 200)
        return any(
            found.start() < statement.end and statement.start < found.end()
            for phrase in self._ignored
            for found in phrase.finditer(text, start, statement.end + 200)
        )
