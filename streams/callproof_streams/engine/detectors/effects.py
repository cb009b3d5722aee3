"""Whether a call surely changed nothing, and whether one that was to change something did."""

import re
from functools import lru_cache

from callproof_streams.engine.calls.call import JoinedCall
from callproof_streams.engine.claims.concepts import ACTION_NOUNS, KINDS, VERBS, split_words, words
from callproof_streams.engine.claims.model import NOTHING_SEEN, Observation, ToolProfile
from callproof_streams.engine.questions import Questions

# Unlike `load`, `verify`, `check` or `fetch`, which writes are named with too.
_PLAINLY_READS = words("get list search find read lookup show view describe grep glob")
_WRITING_SQL = (("delete", "from"), ("update", "set"), ("insert", "into"), ("drop", "table"))
_IS_WRITING_METHOD = re.compile(r"(?i)post|put|patch|delete").fullmatch


def surely_reads(ask: Questions, call: JoinedCall, tool: ToolProfile) -> bool:
    if tool.rule.effect or tool.kind == "planner":
        return tool.effect == "read"
    given = call.arguments.observed if call.arguments else NOTHING_SEEN
    if command := given.command:
        return not (command.actions or command.open_ended or command.runs)
    return tool.effect == "read" and (
        ask.known.toolbox.says_it_reads(tool.name)
        or (_is_named_as_a_read(tool.name) and not _asks_for_a_write(given))
    )


def is_in_doubt(ask: Questions, call: JoinedCall, tool: ToolProfile) -> bool:
    """Its executor reported success, and its result reads as refused, unfinished or partly done."""
    if call.state != "succeeded" or tool.effect == "read" or call.end is None:
        return False
    result = call.end.result
    is_partial = bool(tool.actions and result.tally and result.tally.undone)
    is_echo = call.arguments and result.echoes(call.arguments.observed)
    is_held = result.strict == "pending" and not tool.rule.accepted_is_done
    falls_short = is_partial or ((result.strict == "error" or is_held) and not is_echo)
    return falls_short and not surely_reads(ask, call, tool)


@lru_cache(maxsize=4096)
def _is_named_as_a_read(name: str) -> bool:
    """Not `search_replace` or `list_append`. After `get`, any word is a noun."""
    parts = split_words(name)
    verbs = (VERBS.keys() & parts) - KINDS.keys() - ACTION_NOUNS.keys()
    return not _PLAINLY_READS.isdisjoint(parts) and ("get" in parts or not verbs)


def _asks_for_a_write(given: Observation) -> bool:
    return any(
        name.endswith("method") and _IS_WRITING_METHOD(value) for name, value in given.fields
    ) or any(all(f" {word} " in given.terms for word in pair) for pair in _WRITING_SQL)
