"""Spanish verbs. An irregular one is listed as INFINITIVE/PARTICIPLE/I DID/IT DID/COMMAND."""

from collections.abc import Iterator

from callproof_streams.engine.claims.read.inflected import Form, Inflected, without_accents
from callproof_streams.engine.claims.read.language import load_words

_CLITICS = ("", "lo", "la", "los", "las", "le", "me", "te", "melo", "mela", "selo", "sela")
_BEFORE_E = {"c": "qu", "g": "gu", "z": "c"}


class Spanish(Inflected):
    def conjugate(self, infinitive: str, irregular: list[str]) -> Iterator[tuple[str, Form]]:
        stem = infinitive[:-2]
        soft = stem[:-1] + _BEFORE_E.get(stem[-1], stem[-1])
        if infinitive.endswith("ar"):
            regular = [f"{stem}ado", f"{soft}é", f"{stem}ó", f"{stem}a"]
            plural, polite, we = f"{stem}aron", f"{soft}e", f"{stem}amos"
        else:
            regular = [f"{stem}ido", f"{stem}í", f"{stem}ió", f"{stem}e"]
            plural, polite, we = f"{stem}ieron", f"{stem}a", f"{stem}imos"
        participle, first, third, command = [*irregular, *regular[len(irregular) :]]
        for ending in ("o", "a", "os", "as"):
            yield participle[:-1] + ending, "participle"
        yield from ((first, "first"), (third, "third"), (plural, "third"), (we, "we"))
        for clitic in _CLITICS:
            yield infinitive + clitic, "infinitive"
            for order in (command, polite, f"{polite}n", f"{command}s"):
                yield without_accents(order) + clitic if clitic else order, "other"

    def requested_verbs(self, text: str) -> list[str]:
        # A command takes an accent with its pronoun: "cancélalo".
        return [*super().requested_verbs(text), *super().requested_verbs(without_accents(text))]


LANGUAGE = Spanish(load_words("es"))
