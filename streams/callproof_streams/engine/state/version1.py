"""Reads the pages of state format 1, which held excerpts of text, and copies of records."""

from typing import Any

import msgspec

from callproof_streams.engine.claims.model import WITHHELD, Observation, Statement
from callproof_streams.engine.claims.observe.decoding import decode
from callproof_streams.engine.claims.observe.payload import (
    CUT,
    observe_arguments,
    observe_result,
    status_of,
)
from callproof_streams.engine.claims.observe.tools import profile_tool
from callproof_streams.engine.claims.read.extractor import completed
from callproof_streams.engine.claims.read.intent import read_intent
from callproof_streams.engine.policy import NO_RULE
from callproof_streams.engine.state.traces import trace_of

# Positions in a fact of format 1, which begins with its tag.
_REQUEST, _START, _END, _DELIVERY, _OUTPUT = 1, 2, 3, 5, 6
_AFTER_ENVELOPE = 9
_TOOL = 10
_ARGUMENTS = {_REQUEST: 16, _START: 12}
_EXCERPT = 14
_SHOWN_EXCERPT = 13
_USER_REQUEST, _DELIVERIES, _CLAIMS = 13, 15, 16
_FACTS_IN_PAGE, _CHANGES_IN_PAGE = 5, 6


def upgraded(page: memoryview) -> bytes:
    fields = msgspec.msgpack.decode(page)
    fields[_FACTS_IN_PAGE] = [_fact(each) for each in fields[_FACTS_IN_PAGE]]
    for change in fields[_CHANGES_IN_PAGE]:
        change[-1] = change[-1] and trace_of(msgspec.msgpack.decode(change[-1]) | {"revision": 0})
    return msgspec.msgpack.encode(fields)


def _fact(fact: list[Any]) -> list[Any]:
    tag = fact[0]
    if tag in _ARGUMENTS and (arguments := fact[_ARGUMENTS[tag]]):
        excerpt, whole, *digests = arguments
        text = _marked(excerpt, whole)
        tool = profile_tool(fact[_TOOL], NO_RULE)
        observed = WITHHELD if excerpt is None else observe_arguments(text, decode(text), tool)
        fact[_ARGUMENTS[tag]] = [observed, *digests]
    elif tag == _END:
        fact[_EXCERPT : _EXCERPT + 2] = [_result(fact[_TOOL], *fact[_EXCERPT : _EXCERPT + 2])]
    elif tag == _DELIVERY:
        shown = fact[_SHOWN_EXCERPT]
        fact[_SHOWN_EXCERPT] = shown and status_of(shown, profile_tool(fact[_TOOL], NO_RULE))
    elif tag == _OUTPUT:
        fact[_USER_REQUEST] = read_intent(fact[_USER_REQUEST]) if fact[_USER_REQUEST] else None
        fact[_DELIVERIES] = fact[_DELIVERIES] and [_fact(each) for each in fact[_DELIVERIES]]
        fact[_CLAIMS] = [(_claim(fields, text), text) for fields, text in fact[_CLAIMS]]
    # No fact named the key of its digests.
    fact.insert(_AFTER_ENVELOPE, None)
    return fact


def _marked(excerpt: str | None, whole: bool) -> str:
    return (excerpt or "") + ("" if whole else CUT)


def _result(tool: str, excerpt: str | None, whole: bool) -> Observation:
    if not excerpt:
        return Observation() if whole else WITHHELD
    return observe_result(_marked(excerpt, whole), profile_tool(tool, NO_RULE))


def _claim(fields: list[Any], text: str) -> Statement:
    """Its values are not read now: an upgrade must not page anyone for an old message."""
    said = msgspec.convert(fields, Statement)
    (read,) = completed([msgspec.structs.replace(said, start=0, end=len(text))], text)
    return msgspec.structs.replace(said, terms=read.terms)
