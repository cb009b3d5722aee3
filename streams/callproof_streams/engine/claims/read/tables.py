"""Claims in a status table: `| Tag | ✅ created and pushed |`."""

import re
from collections.abc import Iterator

from msgspec import structs

from callproof_streams.engine.claims.concepts import ACTION_NOUNS, VERBS
from callproof_streams.engine.claims.model import Statement
from callproof_streams.engine.claims.read.language import Language
from callproof_streams.engine.claims.read.prose import CHECK_MARK, Sentence, identifiers_in, lower

_CELL = re.compile(r"[^|]++")
_RUNS = ("test", "build", "lint", "typecheck")


def status_column(header: str, language: Language) -> int | None:
    cells = _CELL.findall(lower(header.strip()))
    found = [at for at, cell in enumerate(cells) if at and language.has("status_header", cell)]
    return found[-1] if found else None


def read_row(row: Sentence, column: int, language: Language) -> Iterator[Statement]:
    """With no check mark it may well be a record from a look-up, so its voice is weak."""
    cells = list(_CELL.finditer(row.text, row.text.index("|")))
    if column >= len(cells):
        return
    subject, status = cells[0][0], cells[column]
    ticked = CHECK_MARK.search(status[0]) is not None
    named = language.content_words(lower(subject))
    nouns = tuple([word.noun or word.text for word in named][-5:])
    said = list(language.statements(Sentence(0, status[0], listed=True, ticked=ticked)))
    if ticked and all(each.action in ("do", "complete") for each in said):
        said = list(language.statements(Sentence(0, subject, listed=True, ticked=True)))
        said = said or _by_its_subject(nouns, named[0].verb if named else "")
    for statement in said:
        yield structs.replace(
            statement,
            start=row.start + cells[0].start(),
            end=row.start + status.end(),
            objects=statement.objects or nouns,
            identifiers=statement.identifiers or identifiers_in(subject),
            references=identifiers_in(status[0]),
            voice="passive" if ticked else "past",
        )


def _by_its_subject(nouns: tuple[str, ...], verb: str) -> list[Statement]:
    """As in `| Send the invoice | ✅ |` and `| Tests | ✅ |`."""
    if nouns and nouns[-1] in _RUNS:
        return [Statement(0, 0, "pass", nouns[-1:], qualifiers=nouns[:-1])]
    if verb in VERBS and len(nouns) > 1:
        return [Statement(0, 0, verb, nouns[1:])]
    actions = ACTION_NOUNS.get(nouns[-1], ()) if nouns else ()
    return [Statement(0, 0, actions[0])] if actions else []
