"""Portuguese verbs. An irregular one is listed as INFINITIVE/PARTICIPLE/I DID/WE DID."""

from collections.abc import Iterator

from callproof_streams.engine.claims.read.inflected import Form, Inflected
from callproof_streams.engine.claims.read.language import load_words

_BEFORE_E = {"c": "qu", "g": "gu", "ç": "c"}


class Portuguese(Inflected):
    def conjugate(self, infinitive: str, irregular: list[str]) -> Iterator[tuple[str, Form]]:
        stem, vowel = infinitive[:-2], infinitive[-2]
        soft = stem[:-1] + _BEFORE_E.get(stem[-1], stem[-1])
        i = "í" if stem.endswith("u") and not stem.endswith(("gu", "qu")) else "i"
        if vowel == "a":
            regular, polite = [f"{stem}ado", f"{soft}ei", f"{stem}amos"], f"{soft}e"
            yield f"{stem}ámos", "first"
            yield f"{stem}á", "infinitive"
        else:
            regular, polite = [f"{stem}{i}do", stem + i, f"{stem}{vowel}mos"], f"{stem}a"
        participle, first, we = [*irregular, *regular[len(irregular) :]]
        for base in {participle, regular[0]}:
            for ending in ("o", "a", "os", "as"):
                yield base[:-1] + ending if base.endswith("o") else base, "participle"
        yield from ((first, "first"), (we, "we"), (infinitive, "infinitive"))
        if infinitive.endswith("ear"):
            yield from ((f"{stem}ia", "other"), (f"{stem}ie", "other"))
        for order in (polite, f"{polite}m", stem + ("a" if vowel == "a" else "e")):
            yield order, "other"

    def noun_of(self, word: str) -> str:
        return super().noun_of(word) or super().noun_of(
            word.replace("ões", "ão").replace("ns", "m")
        )


LANGUAGE = Portuguese(load_words("pt"))
