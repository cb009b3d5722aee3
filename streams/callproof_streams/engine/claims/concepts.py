"""The shared concepts: loads the word lists under data/, and derives the tables to look them up.

A concept is named by an English word. Each language maps its own words to these.
"""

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


def load(name: str, folder: str = "data") -> dict[str, Any]:
    path = files(__package__).joinpath(folder, f"{name}.toml")
    return tomllib.loads(path.read_text(encoding="utf-8"))


def words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


class Family(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of actions.toml, which explains the fields."""

    verbs: str
    nouns: str = ""
    tool_words: str = ""
    commands: str = ""
    states: str = ""
    same: str = ""
    maybe: str = ""
    implies: str = ""
    choice: str = ""
    effect: Effect = "write"
    repeatable: bool = False
    any_object: bool = False
    incidental: bool = False
    authoring: bool = False


FAMILIES = msgspec.convert(load("actions"), dict[str, Family])
_VERB_LISTS = load("verbs")
_OBJECTS = load("objects")


def index(lists: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """From each word to the names of the lists that hold it, in the file's order."""
    found = defaultdict(list)
    for name, listed in lists.items():
        for word in listed.split():
            found[word].append(name)
    return {word: tuple(names) for word, names in found.items()}


def _families_by(field: str) -> dict[str, tuple[str, ...]]:
    return index({name: getattr(family, field) for name, family in FAMILIES.items()})


VERBS = _families_by("verbs")
ACTION_NOUNS = _families_by("nouns")
TOOL_WORDS = _families_by("tool_words")
COMMANDS = _families_by("commands")
TOOL_LISTS = {name: words(listed) for name, listed in load("tools").items()}
KINDS = index({f"<{kind}>": listed for kind, listed in _OBJECTS["kinds"].items()})
CONTAINERS = words(_OBJECTS["containers"])
CODE = words(_OBJECTS["code"])
PROSE = words(_OBJECTS["prose"]) | CODE
RECORD_KINDS = words(_OBJECTS["records"])
FINDINGS = words(_OBJECTS["findings"])
RECEIPTS = words(_OBJECTS["receipts"])
READING_VERBS = words(_VERB_LISTS["reading"])
CHOICES = {
    spelling: f"{group}:{option}"
    for group, options in load("choices").items()
    for option, spellings in options.items()
    for spelling in spellings.split()
}
"""From "resolved" to "status:done"."""


def past_forms(verb: str) -> list[str]:
    """Spellings that English does not use do no harm, so no rule decides on doubling."""
    if irregular := _VERB_LISTS["irregular"].get(verb):
        return str(irregular).split()
    if verb.endswith("e"):
        return [verb + "d"]
    return [verb + "ed", verb + verb[-1] + "ed", verb.removesuffix("y") + "ied"]


def by_past_form(verbs: Iterable[str]) -> dict[str, str]:
    return {form: verb for verb in verbs for form in past_forms(verb)}


PAST = by_past_form(verb.partition("_")[0] for verb in VERBS)
"""From "rolled" to "roll", whether or not that is an action without its particle."""

_WORD = re.compile(r"[A-Z]?[a-zß-ÿ]+|[A-Z]+(?![a-z])|[^\W\d_\x00-\xff]+")


def split_words(text: str) -> list[str]:
    """The words of prose, or of a name in any case style."""
    return [word.lower() for word in _WORD.findall(text)]


def singular(word: str) -> str:
    """A lower-case noun without its plural ending."""
    if word in KINDS or not word.endswith("s"):
        return word
    if word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("sses", "ches", "shes", "xes")):
        return word[:-2]
    return word if word.endswith(("ss", "us", "is")) else word[:-1]


def with_kinds(nouns: Iterable[str]) -> frozenset[str]:
    return frozenset([each for noun in nouns for each in (noun, *KINDS.get(noun, ()))])


def choices_in(found: list[str]) -> list[tuple[int, str]]:
    """The options that a run of words names, each with the index of its first word."""
    chosen = []
    taken = -1
    for at, word in enumerate(found):
        if option := CHOICES.get("_".join(found[at : at + 2])):
            taken = at + 1
        elif at == taken or not (option := CHOICES.get(word)):
            continue
        chosen.append((at, option))
    return chosen


class Action(msgspec.Struct, frozen=True):
    """What the lexicon knows of a claimed verb. All is empty for a verb that it lacks."""

    families: frozenset[str]
    same: frozenset[str]
    maybe: frozenset[str]
    any_object: bool
    incidental: bool
    authoring: bool
    implies: frozenset[str]
    choice: str
    states: tuple[str, ...]
    """How a record shows that it happened: "cancelled"."""
    traces: tuple[str, ...]
    """Beginnings of words that show this action in a result or in arguments."""


@lru_cache(maxsize=2048)
def action_of(verb: str, stem: str = "") -> Action:
    verb = verb if verb in VERBS else PAST.get(verb, verb)
    names = VERBS.get(verb, ())
    families = [FAMILIES[name] for name in names]
    maybe = words(" ".join(family.maybe for family in families))
    first = verb.partition("_")[0]
    states = [] if first in ("set", "put", "") else past_forms(first)
    if verb != "deliver":
        states += [state for family in families for state in family.states.split()]
    states += [stem] * bool(stem)
    return Action(
        families=frozenset(names),
        same=words(" ".join(family.same for family in families)).union(names),
        maybe=frozenset(FAMILIES) if "*" in maybe else maybe,
        any_object=bool(families) and families[0].any_object,
        incidental=any(family.incidental for family in families),
        authoring=any(family.authoring for family in families),
        implies=words(families[0].implies) if families else NOTHING,
        choice=families[0].choice if len(families) == 1 else "",
        states=tuple(states),
        traces=(*states,) if first in KINDS else (first.removesuffix("e"), *states),
    )
