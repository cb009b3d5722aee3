"""Observes a call's arguments or result: once, whole, and before anything is cut."""

import re
import zlib
from typing import Any

import msgspec

from callproof_streams.engine.claims.model import Fields, Observation, Report, Status, ToolProfile
from callproof_streams.engine.claims.observe.commands import read_command
from callproof_streams.engine.claims.observe.decoding import decode
from callproof_streams.engine.claims.observe.keys import KEYS, members_for, role_of
from callproof_streams.engine.claims.observe.prose import (
    ERROR,
    Reading,
    admits_failure,
    read_output,
    says_nothing_was_found,
)
from callproof_streams.engine.claims.observe.runs import read_reports
from callproof_streams.engine.claims.observe.status import read_status
from callproof_streams.engine.claims.observe.tally import read_tally
from callproof_streams.engine.claims.terms import bag

CUT = "…[cut]"
"""Where the masker shortened content."""
MAX_FIELDS = 128
MAX_ITEMS = 50
_VALUE_CHARS = 48
_ITEM_WORD_CHARS = 300
_MAX_DEPTH = 8
_OUTPUT_KEYS = ("stdout", "output", "stderr", "text", "content", "result")
_ID_KEY = re.compile(r"(?:^|_)(?:id|uuid|gid|number|key)$|Id$")
_BARE_ID = re.compile(r"[\w#-]{0,40}\d[\w-]{0,40}")
_encode = msgspec.json.Encoder().encode


def observe_arguments(text: str, value: object, tool: ToolProfile) -> Observation:
    """`value` is what `text` decodes to, if anything."""
    terms, complete, all_words = bag(_unescaped(text, value))
    fields: list[tuple[str, str]] = []
    if isinstance(value, dict):
        _collect(value, "", fields, every=True)
    whole = CUT not in text
    return Observation(
        terms,
        tuple(fields[:MAX_FIELDS]),
        command=read_command(tool.name, value, text) if tool.kind == "interpreter" else None,
        complete=complete and whole and len(fields) <= MAX_FIELDS,
        all_words=all_words and whole,
    )


def observe_result(text: str, tool: ToolProfile) -> Observation:
    outer = decode(text)
    value, inner_text = _unwrapped(outer, text)
    reading, strict = _readings(outer, text, tool)
    reports: tuple[Report, ...] = ()
    if tool.runs_commands:
        output = _output_in(value) if isinstance(value, dict) else inner_text
        reports = read_reports(output)
        if strict.status != "error" and _shows_failure(output, reports, tool):
            strict = ERROR
    tally = read_tally(value, inner_text) if tool.actions or tool.kind != "specific" else None
    if tally and not tally.done and tool.actions:
        strict = ERROR
    terms, complete, all_words = bag(_unescaped(text, outer))
    listed = None if tool.actions else _listing(value)
    fields: list[tuple[str, str]] = []
    _collect(value, "", fields, skip=listed)
    whole = CUT not in text
    return Observation(
        terms,
        tuple(fields[:MAX_FIELDS]),
        reading.status,
        strict.status,
        _id_of(value, inner_text),
        _found(value, listed, inner_text) if not tool.actions or strict.status == "error" else None,
        tuple([_item(each) for each in listed[:MAX_ITEMS]]) if listed else (),
        strict.echo,
        reading.operation_id or strict.operation_id,
        tally,
        None,
        reports,
        complete and whole and not (listed and _has_more(value, listed)),
        all_words and whole,
    )


def status_of(text: str, tool: ToolProfile) -> Status:
    """What a result says of itself, and no more."""
    if tool.rule.error_patterns or tool.kind == "interpreter":
        return _readings(decode(text), text, tool)[0].status
    return read_status(decode(text), text).status


def _readings(value: object, text: str, tool: ToolProfile) -> tuple[Reading, Reading]:
    """As any call's result, and as a write's."""
    if tool.kind == "interpreter" and value is None and not text.startswith("{"):
        reading, strict = read_output(text, strictly=False), read_output(text, strictly=True)
    else:
        reading = strict = read_status(value, text)
        if reading.status != "error":
            strict = read_status(value, text, tool.name.lower())
    if tool.rule.error_patterns and tool.rule.shows_error(text):
        reading = strict = Reading("error", reading.operation_id)
    return reading, strict


def _shows_failure(output: str, reports: tuple[Report, ...], tool: ToolProfile) -> bool:
    if not all(report.passed for report in reports):
        return True
    if tool.kind == "delegate" and admits_failure(output):
        return True
    runs_them = tool.kind == "delegate" or "run" in tool.actions
    return runs_them and read_output(output, strictly=True).status == "error"


def _unescaped(text: str, value: object) -> str:
    return _encode(value).decode() if value is not None and "\\u" in text else text


def _unwrapped(value: object, text: str) -> tuple[object, str]:
    """What is inside MCP's content blocks."""
    blocks = value.get("content") if isinstance(value, dict) else value
    first = blocks[0] if type(blocks) is list and blocks else None
    if type(blocks) is list and type(first) is dict and first.get("type") == "text":
        text = "\n".join([str(each.get("text", "")) for each in blocks if type(each) is dict])
        return decode(text), text
    return value, text


def _output_in(members: dict[str, Any]) -> str:
    return "\n".join([members[key] for key in _OUTPUT_KEYS if type(members.get(key)) is str])


def _collect(
    value: object,
    path: str,
    fields: list[tuple[str, str]],
    *,
    every: bool = False,
    skip: object = None,
) -> None:
    """With `every`, all leaves, so that two sets of arguments can be compared."""
    if type(value) is dict:
        members: Any = value.items()
    elif type(value) is list and value is not skip:
        members = enumerate(value)
        if every:
            fields.append((f"{path}#", str(len(value))))
    else:
        return
    for key, member in members:
        kind, name = type(member), f"{path}{key}"[-100:]
        if kind is str:
            if len(member) > _VALUE_CHARS:
                fields += [(name, _digest(member))] if every else ()
            elif every or member[:1].isdigit() or role_of(name):
                fields.append((name, member))
        elif kind is dict or kind is list:
            if path.count(".") < _MAX_DEPTH:
                _collect(member, f"{name}.", fields, every=every, skip=skip)
        elif member is not None:
            fields.append((name, str(member)[:_VALUE_CHARS].removesuffix(".0")))
        if len(fields) > MAX_FIELDS:
            return


def _digest(text: str) -> str:
    return f"~{zlib.crc32(text.encode(errors='replace')):x}"


def _listing(value: object) -> list[Any] | None:
    """The things that a look-up found, where it returns a list of them."""
    if type(value) is not dict:
        return value if type(value) is list else None
    if _id_of(value, ""):
        return None
    lists = {key: each for key, each in value.items() if type(each) is list}
    lists = {key: each for key, each in lists.items() if key not in KEYS["error"]}
    named: list[list[Any]] = members_for(lists, "listing")
    if named or len(lists) == 1:
        return (named or [*lists.values()])[0]
    inner = value.get("data", value.get("result"))
    return _listing(inner) if type(inner) is dict and len(value) < 4 else None


def _found(value: object, listed: list[Any] | None, text: str) -> int | None:
    if listed is not None:
        return len(listed)
    if isinstance(value, dict):
        said = [*members_for(value, "explanation"), *members_for(value, "envelope")]
        text = next((each for each in said if type(each) is str), "")
    return 0 if text and says_nothing_was_found(text) else None


def _has_more(value: object, listed: list[Any]) -> bool:
    if not isinstance(value, dict):
        return False
    totals = [each for each in members_for(value, "total") if type(each) is int]
    return any(members_for(value, "more")) or any(total > len(listed) for total in totals)


def _id_of(value: object, text: str) -> str:
    if not isinstance(value, dict):
        bare = text.strip('" \n') if len(text) < 90 else ""
        return bare.lower() if _BARE_ID.fullmatch(bare) else ""
    key = "id" if "id" in value else next(filter(_ID_KEY.search, value), "")
    return str(value[key]).lower()[:80] if type(value.get(key)) in (str, int) else ""


def _item(item: object) -> Observation:
    text = item if isinstance(item, str) else _encode(item).decode()
    fields: list[tuple[str, str]] = []
    _collect(item, "", fields)
    terms, complete, all_words = bag(text[:4000], _ITEM_WORD_CHARS)
    whole = len(text) <= 4000 and len(terms) <= 2 * _ITEM_WORD_CHARS
    kept: Fields = tuple(fields[:16])
    return Observation(
        terms[: 2 * _ITEM_WORD_CHARS],
        kept,
        id=_id_of(item, text),
        complete=complete and whole,
        all_words=all_words and whole,
    )


def observe_given(values: list[str]) -> Observation:
    """What the model was given besides results. Its `id` is today's date, if that was."""
    terms, complete, _ = bag(" ".join(values))
    today = next((each[6:] for each in values if each.startswith("today:")), "")
    return Observation(terms, id=today, complete=complete and "…" not in values)
