"""French verbs. An irregular one is listed as INFINITIVE/PARTICIPLE/COMMAND/POLITE COMMAND."""

from collections.abc import Iterator

from callproof_streams.engine.claims.read.inflected import Form, Inflected
from callproof_streams.engine.claims.read.language import load_words


class French(Inflected):
    plural_endings = ("s", "x")

    def conjugate(self, infinitive: str, irregular: list[str]) -> Iterator[tuple[str, Form]]:
        stem = infinitive[:-2]
        endings = ("é", "e", "ez") if infinitive.endswith("er") else ("i", "is", "issez")
        participle, *commands = [*irregular, *[stem + each for each in endings[len(irregular) :]]]
        for ending in ("", "e", "s", "es"):
            yield participle + ending, "participle"
        yield infinitive, "infinitive"
        for command in commands:
            yield command, "other"


LANGUAGE = French(load_words("fr"))
