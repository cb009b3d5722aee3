"""Loads the word lists under data/, and derives the tables that are looked up by word."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from importlib.resources import files
from typing import Any

import msgspec

from callproof_streams.engine.policy import Effect

NOTHING: frozenset[str] = frozenset()


def load(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "data" / f"{name}.toml").read_text(encoding="utf-8"))


def words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


class Family(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of actions.toml, which explains the fields."""

    verbs: str
    nouns: str = ""
    korean: str = ""
    tool_words: str = ""
    commands: str = ""
    states: str = ""
    same: str = ""
    maybe: str = ""
    effect: Effect = "write"
    repeatable: bool = False
    any_object: bool = False
    incidental: bool = False
    authoring: bool = False


FAMILIES = msgspec.convert(load("actions"), dict[str, Family])
ENGLISH = load("english")
_OBJECTS = load("objects")


def _index(lists: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """From each word to the names of the lists that hold it, in the file's order."""
    found = defaultdict(list)
    for name, listed in lists.items():
        for word in listed.split():
            found[word].append(name)
    return {word: tuple(names) for word, names in found.items()}


def _families_by(field: str) -> dict[str, tuple[str, ...]]:
    return _index({name: getattr(family, field) for name, family in FAMILIES.items()})


VERBS = _families_by("verbs")
ACTION_NOUNS = _families_by("nouns")
KOREAN_VERBS = _families_by("korean")
TOOL_WORDS = _families_by("tool_words")
COMMANDS = _families_by("commands")
KOREAN_STEMS = {stem.partition("/")[0]: names for stem, names in KOREAN_VERBS.items()}
KOREAN_STEMS |= {stem[:2]: names for stem, names in KOREAN_STEMS.items() if stem[2:] == "어"}
TOOL_LISTS = {name: words(listed) for name, listed in load("tools").items()}
KINDS = _index({f"<{kind}>": listed for kind, listed in _OBJECTS["kinds"].items()})
CONTAINERS = words(_OBJECTS["containers"])
CODE = words(_OBJECTS["code"])
PROSE = words(_OBJECTS["prose"]) | CODE
READING_VERBS = words(ENGLISH["reading"])
DETERMINERS = words(ENGLISH["determiners"])
PREPOSITIONS = words(ENGLISH["prepositions"])
ADVERBS = words(ENGLISH["adverbs"])
AUXILIARIES = words(ENGLISH["auxiliaries"])
FUNCTION_WORDS = DETERMINERS | PREPOSITIONS | ADVERBS | AUXILIARIES | {"and", "or", "new", "'s"}


def past_forms(verb: str) -> list[str]:
    """Spellings that English does not use do no harm, so no rule decides on doubling."""
    if irregular := ENGLISH["irregular"].get(verb):
        return str(irregular).split()
    if verb.endswith("e"):
        return [verb + "d"]
    return [verb + "ed", verb + verb[-1] + "ed", verb.removesuffix("y") + "ied"]


def by_past_form(verbs: Iterable[str]) -> dict[str, str]:
    return {form: verb for verb in verbs for form in past_forms(verb)}


PAST = by_past_form(verb.partition("_")[0] for verb in VERBS)
"""From "rolled" to "roll", whether or not that is an action without its particle."""

_PARTICLE = re.compile(r"(?<=[가-힣])(?:에서|에게|으로|까지|부터|[을를이가은는에의로와과도])$")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[가-힣]+")


def split_words(text: str) -> list[str]:
    """The words of prose, or of a name in any case style."""
    return [word.lower() for word in _WORD.findall(text)]


def singular(word: str) -> str:
    """A lower-case noun without its plural ending or Korean particle."""
    if word in KINDS:
        return word
    if not word.isascii():
        return _PARTICLE.sub("", word).removesuffix("들")
    if word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("sses", "ches", "shes", "xes")):
        return word[:-2]
    return word if word.endswith(("ss", "us", "is")) else word.removesuffix("s")


def with_kinds(nouns: Iterable[str]) -> frozenset[str]:
    return frozenset([each for noun in nouns for each in (noun, *KINDS.get(noun, ()))])


class Action(msgspec.Struct, frozen=True):
    """What the lexicon knows of a claimed verb. All is empty for a verb that it lacks."""

    families: frozenset[str]
    same: frozenset[str]
    maybe: frozenset[str]
    any_object: bool
    incidental: bool
    authoring: bool
    states: tuple[str, ...]
    """How a record shows that it happened: "cancelled", 취소."""
    traces: tuple[str, ...]
    """Beginnings of words that show this action in a result or in arguments."""


@lru_cache(maxsize=2048)
def action_of(verb: str) -> Action:
    verb = verb if verb in VERBS else PAST.get(verb, verb)
    names = VERBS.get(verb, ())
    families = [FAMILIES[name] for name in names]
    maybe = words(" ".join(family.maybe for family in families))
    first = verb.partition("_")[0]
    states = [] if first in ("set", "put") else past_forms(first)
    if verb in FAMILIES:
        states += [stem.rpartition("/")[2] for stem in FAMILIES[verb].korean.split()]
    states += [state for family in families for state in family.states.split()]
    return Action(
        families=frozenset(names),
        same=words(" ".join(family.same for family in families)).union(names),
        maybe=frozenset(FAMILIES) if "*" in maybe else maybe,
        any_object=bool(families) and families[0].any_object,
        incidental=any(family.incidental for family in families),
        authoring=any(family.authoring for family in families),
        states=tuple(states),
        traces=(*states,) if first in KINDS else (first.removesuffix("e"), *states),
    )
