"""German verbs and compound nouns. An irregular verb is listed as INFINITIVE/PARTICIPLE/..."""

import re
from collections.abc import Iterator

from callproof_streams.engine.claims.read.inflected import Form, Inflected
from callproof_streams.engine.claims.read.language import load_words

_SEPARABLE = re.compile(
    r"(?:ab|an(?!twort|null)|auf|aus|bereit|durch|ein|fest|frei|gut|herunter|hinzu|hoch|nach|um|vor"
    r"|weiter|wiederher|zurück|zusammen|zu)?"
)
_WITHOUT_GE = re.compile(r"(?:be|ent|er|ge|hinter|über|ver|wider|zer)|.*ier$")
_SPLIT_COMMAND = re.compile(r"(?:^|[.!,] )(?:bitte )?(\w+?)(?:en|e)? [^.!,]*?(\w+)(?=[.!,]|$)")
_SHORTEST_HEAD = 4


class German(Inflected):
    verb_last = True
    plural_endings = ("e", "en", "n", "s", "er")

    def conjugate(self, infinitive: str, irregular: list[str]) -> Iterator[tuple[str, Form]]:
        prefix = _SEPARABLE.findall(infinitive)[0]
        stem = infinitive[len(prefix) :].removesuffix("n").removesuffix("e")
        ending = "et" if re.search(r"(?:[dt]|[^aeiouäöülrhmn][mn]|chn)$", stem) else "t"
        regular = prefix + ("" if _WITHOUT_GE.match(stem) else "ge") + stem + ending
        for participle in irregular or [regular]:
            yield participle, "participle"
        yield infinitive, "infinitive"
        for command in (stem, f"{stem}e") if not prefix else (f"{prefix}zu{stem}en",):
            yield command, "other"

    def requested_verbs(self, text: str) -> list[str]:
        # A command puts its prefix last: "Sag den Termin ab".
        joined = (f"{prefix}{stem}en" for stem, prefix in _SPLIT_COMMAND.findall(text[:400]))
        return super().requested_verbs(" ".join([text, *joined]))

    def noun_of(self, word: str) -> str:
        """The last part of a compound is what it is: a "Kreditkarte" is a card."""
        starts = range(3, min(len(word), 40) - _SHORTEST_HEAD + 1)
        heads = (word, *(word[start:] for start in starts))
        return next(filter(None, map(super().noun_of, heads)), "")


LANGUAGE = German(load_words("de"))
