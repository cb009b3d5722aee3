"""What languages written without spaces share: their words are found by longest match."""

import re

from callproof_streams.engine.claims.read.language import Language, Word, Words, by_word
from callproof_streams.engine.claims.read.values import any_of

_LATIN = r"(?<![a-z\d_.-])[a-z]{2,}(?![a-z\d_.-])"


class Unspaced(Language):
    def __init__(self, words: Words) -> None:
        super().__init__(words)
        self.nouns = by_word(words.nouns)
        self.verbs = {
            form: verb for entry, verb in by_word(words.verbs).items() for form in entry.split("/")
        }
        self._known = re.compile(f"{_LATIN}|{any_of({*self.nouns, *self.verbs})}")

    def content_words(self, text: str) -> list[Word]:
        return [
            Word(word, self.nouns.get(word, ""), self.verbs.get(word, ""))
            for word in self._known.findall(text)
        ]

    def nouns_in(self, text: str) -> list[str]:
        """A word in Latin letters, such as "issue", is its own concept."""
        found = self.content_words(text)
        return [word.noun or word.text for word in found if word.noun or word.text.isascii()]
