"""Reads what a tool's result says of itself: failed, accepted, done, or plain data."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgspec

from callproof_streams.engine.claims.concepts import PAST, load, words
from callproof_streams.engine.claims.model import ResultReading
from callproof_streams.engine.claims.observe.prose import ERROR, NEUTRAL, SUCCESS, read_prose
from callproof_streams.engine.policy import ToolRule

_DATA = load("results")
_MAX_DEPTH = 4
_EDGE = 600


def _spellings(key: str) -> set[str]:
    pascal = key.title().replace("_", "")
    return {key, pascal, pascal[0].lower() + pascal[1:]}


_KEYS = {
    role: frozenset(spelling for key in listed.split() for spelling in _spellings(key))
    for role, listed in _DATA["keys"].items()
}
_TELLING_KEYS = frozenset[str]().union(*(keys for role, keys in _KEYS.items() if role != "task"))
_ONLY_STATUS = frozenset({"status"})
_STATUSES = {word: name for name, listed in _DATA["statuses"].items() for word in words(listed)}

_decode_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_MEMBER = re.compile(
    r"""["'](\w{1,40})["']:\s*+(?:"((?:[^"\\]++|\\.)*+)|'([^']*+)|([\w.-]++)|(\{(?!\})|\[(?!\])))"""
)
_LITERALS = {"true": True, "false": False, "null": None, "none": None}
_BLOCK_LIST = re.compile(r"""\[\s*+\{\s*+["'](?:type["']:\s?["']text|text)["']""")
_ERROR_LIST = re.compile(r"""\[\s*+\{\s*+["'](?:error|success)["']""")
_DATA_LIST = re.compile(r"""\[\s*+[\[\]{"'\d]""")
_ENVELOPE_NOISE = words("request_id requestId trace_id jsonrpc timestamp retryable retry_after")
_RECORD_KEYS = words("subject key")
_ENDING = re.compile("(?:l?ed|ied)$")
_JOB_ENDINGS = words("cancelled canceled aborted rejected")
_WAITS = words("pending processing in_progress deploying")
_CHANGE_KEY = re.compile(
    r"(?:rows?_?)?(?:affected|updated|deleted|created|modified|sent|saved|merged|applied|inserted)"
    r"(?:_?(?:rows|count))?|row_?count",
    re.IGNORECASE,
)


def read_result(text: str, rule: ToolRule) -> ResultReading:
    """`text` may be JSON that was cut off."""
    reading = _read(text, 0, None)
    for pattern in rule.error_patterns:
        if pattern.search(text):
            return ResultReading("error", reading.operation_id)
    return reading


@lru_cache(maxsize=256)
def read_write_result(text: str, call: str) -> ResultReading:
    """Reads more strictly, knowing that the call was to change something.

    A record whose status is "declined" is data from a look-up, and a failure from a payment.
    `call` is the tool's name and its arguments.
    """
    return _read(text, 0, call.lower())


def _read(text: str, depth: int, written: str | None) -> ResultReading:
    text = text.lstrip()
    if text.startswith("{"):
        return _read_object(text, depth, written)
    if _BLOCK_LIST.match(text) or (depth == 0 and _ERROR_LIST.match(text)):
        return _read_members(_loose_members(text[1:]), depth, written)
    if _DATA_LIST.match(text):
        return NEUTRAL
    return read_prose(text, written)


def _read_object(text: str, depth: int, written: str | None) -> ResultReading:
    try:
        raw = _decode_members(text)
        if written is None and _is_plain_data(raw):
            return NEUTRAL
        members = {key: _value(value) for key, value in raw.items()}
    except (ValueError, RecursionError):
        members = _loose_members(text)
    return _read_members(members, depth, written)


def _is_plain_data(members: dict[str, msgspec.Raw]) -> bool:
    """Most results are records whose status, if they have one, is a word such as "shipped"."""
    telling = _TELLING_KEYS.intersection(members)
    if not telling:
        return True
    if telling != _ONLY_STATUS or "name" in members:
        return False
    status = msgspec.json.decode(members["status"])
    return isinstance(status, str) and status.isalpha() and status.lower() not in _STATUSES


def _value(raw: msgspec.Raw) -> Any:
    """Scalars and empty containers are decoded. The rest waits until it is looked into."""
    return raw if len(raw) > 2 and memoryview(raw)[0] in b"[{" else msgspec.json.decode(raw)


def _loose_members(text: str) -> dict[str, Any]:
    """The first members of cut-off JSON or of a Python dict, as far as the first list of data."""
    members: dict[str, Any] = {}
    for found in _MEMBER.finditer(text, 0, _EDGE):
        key, double, single, bare, opening = found.groups("")
        if opening and key not in _KEYS["envelope"]:
            members[key] = True
            break
        if bare:
            number = int(bare) if bare.removeprefix("-").isdecimal() else bare
            members.setdefault(key, _LITERALS.get(bare.lower(), number))
        elif not opening:
            members.setdefault(key, double.replace('\\"', '"').replace("\\n", "\n") or single)
    return members


def _of(members: Mapping[str, Any], role: str) -> list[Any]:
    keys = _KEYS[role]
    return [] if keys.isdisjoint(members) else [members[key] for key in members if key in keys]


def _id_of(members: Mapping[str, Any], role: str) -> str | None:
    ids = [each for each in _of(members, role) if type(each) in (str, int)]
    return str(ids[0])[:128] if ids else None


def _read_members(members: Mapping[str, Any], depth: int, written: str | None) -> ResultReading:
    if written is None and _TELLING_KEYS.isdisjoint(members):
        return NEUTRAL
    name = members.get("name")
    long_running = name if isinstance(name, str) and "operations/" in name else None
    operation = _id_of(members, "operation") or long_running
    is_record = operation is None and _is_record(members)
    if _flags_error(members, is_record and written is None):
        return ResultReading("error", operation or _id_of(members, "task"))
    reading = _read_status(members, operation, is_record, written)
    if reading.status in ("error", "pending") or (is_record and written is None):
        return reading
    settled = (
        is_record or reading.status == "success" or ("id" in members and "jsonrpc" not in members)
    )
    inner = _read_inside(members, depth, written, settled)
    if inner.status == "neutral" and True in _of(members, "success_flag"):
        inner = SUCCESS
    if inner.status == "neutral":
        return reading
    return ResultReading(inner.status, operation or inner.operation_id or reading.operation_id)


def _is_record(members: Mapping[str, Any]) -> bool:
    """Whether it describes a thing, so that its status is the thing's and not the call's."""
    own = [key for key in members if key not in _TELLING_KEYS and key not in _ENVELOPE_NOISE]
    return (
        len(own) > 2
        or not _RECORD_KEYS.isdisjoint(own)
        or (len(own) > (own == ["id"]) and any(key.endswith(("id", "Id", "number")) for key in own))
    )


def _flags_error(members: Mapping[str, Any], is_data: bool) -> bool:
    if any(flag is False for flag in _of(members, "success_flag")):
        return not is_data or bool(_of(members, "error") or _of(members, "message"))
    if any(flag is True for flag in _of(members, "error_flag")):
        return True
    if any(type(code) is int and code != 0 for code in _of(members, "exit_code")):
        return True
    if is_data:
        return False
    if any(str(code)[:1] in "45" and _is_http(code) for code in _of(members, "http_status")):
        return True
    return any(map(_names_error, _of(members, "error"))) and True not in _of(
        members, "success_flag"
    )


def _is_http(code: object) -> bool:
    return type(code) in (int, str) and len(str(code)) == 3 and str(code).isdecimal()


def _names_error(value: object) -> bool:
    if isinstance(value, str):
        return value.lower() not in ("", "none", "null", "ok", "0", "false", "no error", "success")
    if isinstance(value, msgspec.Raw):
        return bool(bytes(value).strip(b"[]{} \r\n\t"))
    return value is True


def _read_status(
    members: Mapping[str, Any], operation: str | None, is_record: bool, written: str | None
) -> ResultReading:
    named = operation or _id_of(members, "task")
    is_job = "task_id" in members and len(members) <= 3
    for value in _of(members, "status"):
        if not isinstance(value, str) or len(value) > 30:
            continue
        word = value.lower().replace(" ", "_").replace("-", "_")
        status = _STATUSES.get(word)
        # A call that sets a status gets it back, and has not failed for that.
        unasked = written is not None and _ENDING.sub("", word) not in written.replace(" ", "_")
        of_call = not is_record or is_job or unasked
        explained = word == "error" and bool(_of(members, "message") or _of(members, "error"))
        if (status == "error" and (of_call or explained)) or (status == "refused" and unasked):
            return ResultReading("error", named)
        if operation and word in _JOB_ENDINGS and (written is None or unasked):
            return ResultReading("error", named)
        if status == "queued" and (of_call or word.endswith("queued")):
            return ResultReading("pending", named)
        # With no job id, a "running" server or a "scheduled" meeting is finished work.
        if status == "running" and (operation or (unasked and not is_record and word in _WAITS)):
            return ResultReading("pending", named)
        if status == "success" and "conclusion" not in members:
            return ResultReading("success", named)
    return _read_progress(members, named)


def _read_progress(members: Mapping[str, Any], named: str | None) -> ResultReading:
    if 202 in _of(members, "http_status"):
        return ResultReading("pending", named)
    if "conclusion" in members and members["conclusion"] == "success":
        return ResultReading("success", named)
    if named is not None and named == members.get("name"):
        return ResultReading("success" if True in _of(members, "done_flag") else "pending", named)
    return SUCCESS if 0 in _of(members, "exit_code") else NEUTRAL


def _read_inside(
    members: Mapping[str, Any], depth: int, written: str | None, settled: bool
) -> ResultReading:
    """Reads wrapped bodies and messages. Once `settled`, prose in them is only data."""
    if depth >= _MAX_DEPTH or 0 in _of(members, "exit_code"):
        return NEUTRAL
    settled = settled or True in _of(members, "success_flag")
    for value in _of(members, "envelope") + _of(members, "message"):
        if isinstance(value, msgspec.Raw):
            reading = _read(str(value, "utf-8"), depth + 1, written)
        elif isinstance(value, str) and (not settled or value.startswith("{")):
            reading = _read(value, depth + 1, written)
        else:
            continue
        if reading.status != "neutral":
            return reading
    return ERROR if written is not None and _changed_nothing(members, written) else NEUTRAL


def _changed_nothing(members: Mapping[str, Any], written: str) -> bool:
    """As in `{"rows_affected": 0}`, or `{"approved": false}` from a tool named for approving."""
    name = written.partition(" ")[0]
    counts = [key for key in members if _CHANGE_KEY.fullmatch(key)]
    named = [key for key in members if key in PAST and re.search(rf"(?<!un){PAST[key]}", name)]
    if not (keys := counts + named) or any(members[key] not in (False, 0) for key in keys):
        return False
    return not _is_record({key: value for key, value in members.items() if key not in keys})
