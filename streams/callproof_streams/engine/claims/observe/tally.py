"""How many items a call on many says it did, and which it did not."""

import re
from functools import lru_cache
from typing import Any

import msgspec

from callproof_streams.engine.claims.concepts import PAST, split_words, words
from callproof_streams.engine.claims.model import Tally
from callproof_streams.engine.claims.observe.status import read_status
from callproof_streams.engine.claims.terms import bag

_UNDONE = words(
    "failed failure failures fail errors errored skipped rejected invalid unprocessed remaining "
    "bounced undelivered not unsuccessful"
)
_SUCCEEDED = words("success succeeded successful successes ok")
_DONE = words("affected rowcount changes") | PAST.keys()
_ASKED = words("total requested attempted matched")
_FILLERS = words("count num n number total rows row items item records ids id found of")
_NOT_ITEMS = words("bytes lines characters chars tokens ms seconds")
_OUT_OF = re.compile(
    r"(?:([a-z]+) )?(\d{1,9})(?: of | out of |/)(\d{1,9})\b(?!/)(?: \w+)?? ?([a-z]*)"
)
_STATEMENT = re.compile(r"(?:update|delete|insert \d) (\d{1,9})$")
_COUNTED = re.compile(r"\b(\d{1,9}) (?:([a-z()]+) )??(?:were |was )?([a-z]+ed|sent)\b")
_VERB_FIRST = re.compile(r"\b([a-z]+ed|sent):? (\d{1,9})(?![\d.:/-]\d|\d)(?: ([a-z]+)|[,.]|$)")
_PROSE_CHARS = 400


def read_tally(value: object, text: str) -> Tally | None:
    if isinstance(value, dict):
        return _from_members(value)
    if isinstance(value, list):
        return _from_items(value)
    return _from_prose(text.strip().lower()) if len(text) <= _PROSE_CHARS else None


@lru_cache(maxsize=4096)
def _part_of_tally(key: str) -> str:
    name = set(split_words(key))
    if not name.isdisjoint(_NOT_ITEMS):
        return ""
    if name & _UNDONE:
        return "undone"
    for part, known in (("succeeded", _SUCCEEDED), ("asked", _ASKED), ("done", _DONE)):
        if name & known and name - known <= (_FILLERS if part != "asked" else {"count"}):
            return part
    return "done" if name & _DONE and "count" in name else ""


def _from_members(members: dict[str, Any]) -> Tally | None:
    counts: dict[str, list[int]] = {}
    undone_items = []
    for key, value in members.items():
        size = len(value) if type(value) is list else value
        # A larger number is a timestamp, as in `"created": 1700000000`.
        if type(size) is int and size < 10**8 and (part := _part_of_tally(key)):
            counts.setdefault(part, []).append(size)
            undone_items += value if part == "undone" and type(value) is list else []
    if "succeeded" not in counts and "done" not in counts:
        inner = members.get("results", members.get("result", members.get("data")))
        return read_tally(inner, "") if isinstance(inner, dict | list) else None
    done = max(counts["succeeded"]) if "succeeded" in counts else sum({*counts["done"]})
    undone = max(sum({*counts.get("undone", ())}), max(counts.get("asked", [0])) - done)
    return Tally(done, undone, _terms(undone_items))


def _from_items(items: list[Any]) -> Tally | None:
    if len(items) < 2 or not all(type(item) is dict for item in items):
        return None
    undone = [
        item
        for item in items
        if read_status(item, "", "").status == "error" or item.get("status") == "skipped"
    ]
    return Tally(len(items) - len(undone), len(undone), _terms(undone)) if undone else None


def _terms(items: list[Any]) -> str:
    return bag(msgspec.json.encode(items[:100]).decode(), 1000)[0] if items else ""


def _from_prose(text: str) -> Tally | None:
    if statement := _STATEMENT.match(text):
        return Tally(int(statement[1]))
    for before, done, asked, after in _OUT_OF.findall(text):
        if {before, after} & (_DONE | _SUCCEEDED) and int(done) <= int(asked):
            return Tally(int(done), int(asked) - int(done))
    said = [
        (verb, int(number), noun)
        for verb, number, noun in _VERB_FIRST.findall(text)
        if not noun or noun.endswith("s") or number == "1"
    ]
    said += [
        (verb, int(number), noun)
        for number, noun, verb in _COUNTED.findall(text)
        # "Order 12 cancelled" names one order.
        if noun.endswith(("s", "s)", "row")) or verb in _UNDONE | _SUCCEEDED or "," in text
    ]
    done_counts = [
        n for verb, n, noun in said if verb in _DONE | _SUCCEEDED and noun not in _NOT_ITEMS
    ]
    undone = sum({number for verb, number, _ in said if verb in _UNDONE})
    return Tally(done_counts[0], undone) if done_counts else None
