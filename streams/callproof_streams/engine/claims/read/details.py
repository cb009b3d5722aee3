"""Adds to a statement what its sentence and its message say: values, ids, extent and tone."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct, structs

from callproof_streams.engine.claims.concepts import CHOICES, action_of
from callproof_streams.engine.claims.model import MOVED, Statement, Value
from callproof_streams.engine.claims.read.language import Language
from callproof_streams.engine.claims.read.prose import FILE_NAME, LIST_ITEM, identifiers_in, lower

_SPAN_CHARS = 400
_FOLLOWING_CHARS = 1200
_MAX_WORDS = 32
_WORD_CHARS = 128
_NAME = re.compile(r"(?<=[\s*])[A-ZÀ-Þ][a-zß-ÿ]{1,30}(?: [A-ZÀ-Þ][a-zß-ÿ]{1,30})?(?![\w@'-])")
_JOINS_NAMES = re.compile(r"\**(?:,? \w{1,3}|,| &) \**")
_SENTENCE_END = re.compile(r"[.!?](?=\s|$)|[\n。！？]|$")
_LINES = re.compile(r"(?:[^\n.!?]++|[.!?](?=\S))++")
_LABELLED = re.compile(r"[^:\d]{1,30}:")
_MONEY = frozenset(("money",))
_WHEN = frozenset(("date", "time", "duration"))


class _Tone(Struct, frozen=True):
    candid: bool
    outage: bool
    waiting: bool
    inline: bool


def with_details(
    found: Sequence[tuple[Statement, Language]], text: str, spoken: str
) -> list[Statement]:
    """`spoken` is `text` as `own_words` leaves it."""
    lowered = lower(spoken)
    tones: dict[Language, _Tone] = {}
    repeats: dict[str, int] = {}
    actions = [each.start for each, _ in found if each.kind == "action"]
    detailed = []
    for statement, language in found:
        if language not in tones:
            tones[language] = _tone(
                lowered, language, text.count("```") > 2 * text.count("```json"), found
            )
        tone = tones[language]
        limit = next((start for start in actions if start >= statement.end), len(spoken))
        following = slice(statement.end, min(limit, statement.end + _FOLLOWING_CHARS))
        if statement.kind == "lookup":
            listed = _listed(spoken[following], language)[0] if statement.action == "find" else ()
            detailed.append(structs.replace(statement, references=listed, candid=tone.outage))
            continue
        statement = _with_span(statement, spoken, lowered, language)
        if statement.action != "pass":
            statement = _with_what_follows(statement, spoken, lowered, following, language)
        # A list that says "Event deleted" five times claims five.
        said = text[statement.start : statement.end]
        repeats[said] = repeats.get(said, 0) + 1
        is_repeated = repeats[said] > 2 and statement.action != "pass"
        detailed.append(
            structs.replace(
                statement,
                objects=_capped(statement.objects),
                identifiers=_capped(statement.identifiers),
                references=_capped(statement.references),
                count=statement.count or (repeats[said] if is_repeated else None),
                inline=statement.inline or tone.inline or text.startswith(":", statement.end),
                candid=statement.candid or tone.candid,
                waiting=statement.waiting or tone.waiting,
            )
        )
    return detailed


def _tone(
    text: str, language: Language, has_code: bool, found: Sequence[tuple[Statement, Language]]
) -> _Tone:
    acts = any(each.kind == "action" for each, _ in found)
    looks = any(each.kind == "lookup" for each, _ in found)
    return _Tone(
        acts and language.has("admission", text),
        looks and language.has("outage", text),
        acts and language.has("waiting", text),
        acts and (has_code or language.has("presenting", text)),
    )


def _capped(found: Sequence[str]) -> tuple[str, ...]:
    return tuple([word for word in dict.fromkeys(found) if len(word) <= _WORD_CHARS][:_MAX_WORDS])


def _with_span(statement: Statement, spoken: str, lowered: str, language: Language) -> Statement:
    span = slice(statement.start, min(statement.end, statement.start + _SPAN_CHARS))
    text = lowered[span]
    content = language.content_words(text)
    terms = _capped([each for word in content for each in (word.text, word.noun) if each])
    if statement.action == "pass":
        return structs.replace(statement, terms=terms, every=language.has("every", text))
    # What a message is about is no value of the call that sent it.
    topic = language.cue("topic").search(text)
    own = text[: topic.start()] if topic and action_of(statement.action).any_object else text
    values = [value for _, value in language.locale.read(own)]
    if language.has("money_moved", own):
        values = [structs.replace(v, unit=MOVED) if v.kind == "money" else v for v in values]
    values += [value for value in language.locale.read_choices(own) if value.role == "to"]
    values += _names(spoken[span][: len(own)], own, language)
    written = " ".join([value.written for value in values if value.kind != "name"])
    narrowing = [
        word.text
        for word in content
        if word.verb != statement.action
        and word.text not in written
        and not _is_act(word.text, statement)
    ]
    rest = _SENTENCE_END.split(lowered[statement.end : statement.end + 80], 1)[0]
    partly = language.has("exception", text + rest)
    return structs.replace(
        statement,
        terms=terms,
        values=(*statement.values, *[v for v in values if not _is_an_id(v, statement)][:16]),
        qualifiers=_capped(narrowing),
        every=statement.every or (language.has("every", text) and not partly),
        plural=statement.plural and not partly,
        settled=statement.settled or language.has("settled", text),
        owned=language.has("owned", text),
        names_file=FILE_NAME.search(text) is not None,
    )


def _is_act(word: str, statement: Statement) -> bool:
    return word in statement.objects[-1:] or word.startswith(
        statement.action.partition("_")[0][:-1]
    )


def _is_an_id(value: Value, statement: Statement) -> bool:
    is_count = value.forms == (str(statement.count),)
    return value.kind == "number" and (is_count or value.written in statement.identifiers)


def _names(spoken: str, lowered: str, language: Language) -> Iterator[Value]:
    """Those whom something was sent or given to have the role `to`."""
    end = -1
    for name in _NAME.finditer(spoken):
        parts = tuple(name[0].lower().split())
        known = language.content_words(name[0].lower())
        is_word = len(known) < len(parts) or any(word.verb or word.noun for word in known[:1])
        if is_word or parts[0] in language.locale.calendar_words or parts[0] in CHOICES:
            continue
        listed = end >= 0 and _JOINS_NAMES.fullmatch(spoken, end, name.start())
        receives = listed or language.has("recipients", lowered[: name.start()][-30:])
        end = name.end() if receives else -1
        yield Value("name", parts, name[0], "to" if receives else "")


def _with_what_follows(
    statement: Statement, spoken: str, lowered: str, following: slice, language: Language
) -> Statement:
    near = min(following.stop, statement.end + 120)
    labelled = language.cue("reference").finditer(lowered, statement.start, near)
    references = [
        each
        for found in labelled
        for each in identifiers_in(spoken[slice(*found.span("what"))], 20)
    ]
    targets, items = _listed(spoken[following], language)
    several = statement.plural or statement.every or statement.count is not None
    if several and len(references) > 1:
        targets, references = (*targets, *references), []
    return structs.replace(
        statement,
        identifiers=(*statement.identifiers, *(targets if several else ())),
        references=(*statement.references, *references),
        count=statement.count or (items if items > 1 and statement.plural else None),
        values=(*statement.values, *list(_asides(lowered[following], language))[:8]),
    )


def _listed(following: str, language: Language) -> tuple[tuple[str, ...], int]:
    """The first id of each item in the list that a claim introduces, and the number of items."""
    end = _SENTENCE_END.search(following)
    rest, _, lines = following.partition("\n")
    if end is None or ":" not in following[: end.end()] or language.has("admission", lower(rest)):
        return (), 0
    if rest.partition(":")[2].strip(" *"):
        return identifiers_in(following[: end.start()], 20), 0
    ids: list[str] = []
    items = 0
    for line in filter(str.strip, lines.split("\n")):
        if not (item := LIST_ITEM.match(line)):
            break
        if language.has("admission", lower(line)):
            return (), 0
        if not line[0].isspace():
            ids += identifiers_in(line, 1)
            items += not _LABELLED.match(line, item.end())
    return tuple(ids), items


def _asides(following: str, language: Language) -> Iterator[Value]:
    """As in "A refund of $49 is on its way", or a line "Time: 3 pm", after the claim."""
    for line in _LINES.findall(following):
        if language.has("detail_label", line):
            kinds = _WHEN
        elif any(map(str.isdigit, line)) and language.has("amount_line", line):
            kinds = _MONEY
        else:
            continue
        if not language.has("estimate", line) and not language.has("supposing", line):
            for _, value in language.locale.read(line, kinds):
                moved = value.kind == "money" and language.has("money_moved", line)
                yield structs.replace(value, aside=True, unit=MOVED if moved else value.unit)
