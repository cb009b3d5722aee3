"""What a tool does, from its policy rule, annotations, name and description."""

import itertools
import re
from functools import lru_cache
from typing import Literal

from msgspec import Struct, structs

from callproof_streams.engine.claims.concepts import (
    ACTION_NOUNS,
    FAMILIES,
    KINDS,
    READING_VERBS,
    TOOL_LISTS,
    TOOL_WORDS,
    VERBS,
    singular,
    split_words,
    with_kinds,
)
from callproof_streams.engine.claims.model import ToolProfile
from callproof_streams.engine.claims.read.languages import gloss
from callproof_streams.engine.policy import NO_RULE, Effect, ToolRule

_NOT_NOUNS = TOOL_LISTS["small_words"] | TOOL_LISTS["fillers"] - {"request"}
_EVERYDAY = READING_VERBS | FAMILIES.keys() | {"remove", "edit", "modify"}
_NAMESPACE = re.compile(r"__|[./:]")
_FIRST_SENTENCE = re.compile(r"[^.\n]{0,200}")


class _Verbs(Struct, frozen=True):
    """The verbs found in a name or description. With no families, they only read."""

    words: tuple[str, ...]
    families: tuple[str, ...] = ()


def profile_tool(
    name: str,
    rule: ToolRule,
    *,
    description: str | None = None,
    read_only: bool | None = None,
    destructive: bool | None = None,
    idempotent: bool | None = None,
) -> ToolProfile:
    """The rule wins over MCP annotations, and those over the name and description."""
    profile = _inferred(name, description and description[:200], read_only, destructive, idempotent)
    if rule is NO_RULE:
        return profile
    effect = rule.effect or profile.effect
    repeatable = rule.repeatable
    if repeatable is None:
        known_write = profile.effect != "read" and profile.repeatable
        repeatable = effect == "read" or known_write or bool(idempotent)
    return structs.replace(profile, effect=effect, repeatable=repeatable, rule=rule)


@lru_cache(maxsize=4096)
def _inferred(
    name: str,
    description: str | None,
    read_only: bool | None,
    destructive: bool | None,
    idempotent: bool | None,
) -> ToolProfile:
    profile = _from_wording(name, description or "")
    effect = profile.effect
    if read_only:
        effect = "read"
    elif destructive:
        effect = "destructive"
    elif (read_only is False and effect == "read") or (destructive is False and effect != "read"):
        effect = "write"
    # MCP's default for the idempotent hint is false, so only true says anything.
    repeatable = (
        effect == "read" or bool(idempotent) or (profile.effect != "read" and profile.repeatable)
    )
    return structs.replace(profile, effect=effect, repeatable=repeatable)


def _from_wording(name: str, description: str) -> ToolProfile:
    *namespace, own = [split_words(part) for part in _NAMESPACE.split(name)]
    outer = [word for part in namespace for word in part]
    summary = "".join(_FIRST_SENTENCE.findall(description.strip())[:1])
    described = split_words(summary)
    if general := _general_kind(own, described):
        return ToolProfile(
            name,
            "read" if general == "planner" else "write",
            True,
            NO_RULE,
            kind=general,
            verbs=frozenset(own),
            runs_commands=general != "planner",
        )

    if not _verbs_in_name(own) and not _verbs_in_name(outer):
        own, described = gloss(own) or own, gloss(described) or described
    verbs = _verbs_in_name(own) or _verbs_in_name(outer) or _verbs_in_summary(described)
    found = verbs or _Verbs(())
    objects = _nouns(own, found.words) or _nouns(outer[-1:], found.words)
    if not any(noun in KINDS for noun in objects):
        objects = [*[noun for noun in _nouns(described, ()) if noun in KINDS][:1], *objects]
    families = _refined(found, objects)
    main = FAMILIES[families[0]] if families else None
    effect: Effect = main.effect if main else "read"
    return ToolProfile(
        name,
        effect,
        repeatable=main is None
        or (main.repeatable and found.words[0] not in TOOL_LISTS["once_only"]),
        rule=NO_RULE,
        kind="specific" if verbs else "unknown",
        verbs=frozenset([*found.words, *own[:1]]),
        actions=frozenset(families),
        objects=tuple(objects),
        topics=with_kinds([*objects, *_nouns(outer, ())]).union(_nouns(described, ())),
        bulk=any(word in TOOL_LISTS["bulk"] or singular(word) != word for word in own),
        runs_commands=not TOOL_LISTS["command_words"].isdisjoint(own),
    )


def _refined(verbs: _Verbs, objects: list[str]) -> list[str]:
    """The object can say more than the verb does: `process_refund`, `create_message`."""
    families = list(verbs.families)
    last = objects[-1] if objects else ""
    if "draft" in verbs.words:
        return ["create"]
    if "convert" in verbs.words and last in KINDS:
        return ["update"]
    if "escalate" in families and TOOL_LISTS["people"].intersection(objects):
        return ["escalate"]
    if {"do", "create", "start", "send", "run"}.intersection(families) and last in ACTION_NOUNS:
        return [*ACTION_NOUNS[last], *(family for family in families if family != "do")]
    if "create" in families and last in TOOL_LISTS["messages"]:
        families.append("send")
    if "create" in families and "<chart>" in KINDS.get(last, ()):
        families.insert(0, "plot")
    return families


def _general_kind(
    name: list[str], described: list[str]
) -> Literal["interpreter", "delegate", "planner"] | None:
    if "_".join(name) in TOOL_LISTS["answers"]:
        return "planner"
    if (plans := TOOL_LISTS["plans"].intersection(name)) and (
        TOOL_LISTS["planning"].issuperset(set(name) - plans)
    ):
        # One `add_todo` is the user's to-do, and `update_plan` may be a subscription's.
        theirs = {"add", "create"}.intersection(name) or {"subscription", "customer"} & {*described}
        return None if theirs else "planner"
    telling = set(name) - TOOL_LISTS["fillers"]
    if not telling:
        return "interpreter" if name else None
    if telling <= TOOL_LISTS["interpreters"] | {"db", "database"}:
        return "interpreter"
    if name[0] in READING_VERBS - {"ask"} or "human" in telling:
        return None
    if telling & TOOL_LISTS["delegates"] and not telling & (VERBS.keys() | READING_VERBS):
        return "delegate"
    if name == ["task"] or ({"agent", "subagent"}.intersection(described) and telling == {"task"}):
        return "delegate"
    return None


def _families_of(word: str) -> tuple[str, ...]:
    return TOOL_WORDS.get(word, ()) + VERBS.get(word, ())


def _is_verb(word: str) -> bool:
    return word in READING_VERBS or bool(_families_of(word))


def _verbs_in_name(name: list[str]) -> _Verbs | None:
    """In `email_search` and `issue_create` the first word is a noun, though it could be a verb."""
    for phrase in map("_".join, itertools.pairwise(name)):
        if phrase in VERBS and (phrase.startswith(name[0]) or not _is_verb(name[0])):
            return _Verbs((phrase, *phrase.split("_")), VERBS[phrase])
    candidates = [word for word in name if _is_verb(word)]
    if not candidates:
        return None
    plain = [word for word in candidates if word not in KINDS and word not in ACTION_NOUNS]
    if candidates[0] == name[0]:
        # Only an everyday verb displaces the first word: not "store" in `issue_store_credit`.
        plain = [word for word in plain if word in (name[0], name[-1]) or word in _EVERYDAY]
    verb = (plain or candidates)[0]
    if name[0] == "draft" and verb not in _EVERYDAY - {"forward", "reply"}:
        return _Verbs(("draft",), VERBS["draft"])
    if name[0] in FAMILIES and name[0] not in KINDS and name[0] not in TOOL_LISTS["often_nouns"]:
        verb = name[0]
    elif verb != name[0] and name[-1] in FAMILIES and name[-1] not in KINDS:
        verb = name[-1]
    joined = [after for word, after in itertools.pairwise(name) if word in ("and", "or")]
    writing = [word for word in (verb, *joined) if word not in READING_VERBS and _families_of(word)]
    families = [family for word in writing for family in _families_of(word)]
    return _Verbs(tuple(writing or [verb]), tuple(families))


def _verbs_in_summary(described: list[str]) -> _Verbs | None:
    for word in described[:6]:
        for verb in (word, word.removesuffix("s"), singular(word)):
            if verb in READING_VERBS or verb in ("return", "provide"):
                return _Verbs((verb,))
            if verb in VERBS and verb not in KINDS:
                return _Verbs((verb,), VERBS[verb])
    return None


def _nouns(name: list[str], verbs: tuple[str, ...]) -> list[str]:
    """A verb counts as a noun only where the name has no other, as in `email`."""
    kept = [word for word in name if word not in _NOT_NOUNS]
    nouns = [word for word in kept if word not in verbs] or [word for word in kept if word in KINDS]
    return [singular(word) for word in nouns]
