"""Reads what a tool's result says of itself: failed, accepted, done, or plain data."""

import re
from collections.abc import Mapping
from typing import Any

from callproof_streams.engine.claims.concepts import PAST, index, words
from callproof_streams.engine.claims.observe.decoding import decode
from callproof_streams.engine.claims.observe.keys import KEYS, RESULTS, members_for
from callproof_streams.engine.claims.observe.prose import (
    ERROR,
    NEUTRAL,
    SUCCESS,
    Reading,
    read_prose,
)

_MAX_DEPTH = 4
_EDGE = 600
_SILENT_ROLES = ("task", "listing", "total", "more")
_TELLING_KEYS = frozenset[str]().union(*(KEYS[role] for role in KEYS if role not in _SILENT_ROLES))
_STATUSES = {word: names[0] for word, names in index(RESULTS["statuses"]).items()}
_FINAL_FLAGS = KEYS["effect_flag"]
_TELLING_KEYS -= _FINAL_FLAGS

_MEMBER = re.compile(
    r"""["'](\w{1,40})["']:\s*+(?:"((?:[^"\\]++|\\.)*+)|'([^']*+)|([\w.-]++)|(\{(?!\})|\[(?!\])))"""
)
_LITERALS = {"true": True, "false": False, "null": None, "none": None}
_BLOCK_LIST = re.compile(r"""\[\s*+\{\s*+["'](?:type["']:\s?["']text|text)["']""")
_DATA_LIST = re.compile(r"""\[\s*+[\[\]{"'\d]""")
_ENVELOPE_NOISE = words("request_id requestId trace_id jsonrpc timestamp retryable retry_after")
_RECORD_KEYS = words("subject key")
_ENDING = re.compile("(?:l?ed|ied)$")
_JOB_ENDINGS = words("cancelled canceled aborted rejected")
_WAITS = words("pending processing in_progress deploying")
_SENDING = re.compile("send|deliver|notify|mail|message|sms")
_CHANGE_KEY = re.compile(
    r"(?:rows?_?)?(?:affected|updated|deleted|created|modified|sent|saved|merged|applied|inserted)"
    r"(?:_?(?:rows|count))?|row_?count",
    re.IGNORECASE,
)


def read_status(value: object, text: str, written: str | None = None, depth: int = 0) -> Reading:
    """`value` is what `text` decodes to, if anything.

    With `written`, the lower-case name of a tool that was to change something, it is read more
    strictly: a record whose status is "declined" is data from a look-up, and a payment's failure.
    """
    if isinstance(value, list):
        first = value[0] if value and isinstance(value[0], dict) else {}
        wraps = first.get("type") == "text" or list(first) == ["text"]
        flagged = depth == 0 and next(iter(first), "") in ("error", "success")
        return _read_members(first, depth, written) if wraps or flagged else NEUTRAL
    if isinstance(value, dict):
        return _read_members(value, depth, written)
    text = text.lstrip()
    if text.startswith("{") or _BLOCK_LIST.match(text):
        return _read_members(_loose_members(text), depth, written)
    return NEUTRAL if _DATA_LIST.match(text) else read_prose(text, written)


def _loose_members(text: str) -> dict[str, Any]:
    """The first members of an object that was cut off, as far as the first list of data."""
    members: dict[str, Any] = {}
    for found in _MEMBER.finditer(text, 0, _EDGE):
        key, double, single, bare, opening = found.groups("")
        if opening and key not in KEYS["envelope"]:
            members[key] = True
            break
        if bare:
            number = int(bare) if bare.removeprefix("-").isdecimal() else bare
            members.setdefault(key, _LITERALS.get(bare.lower(), number))
        elif not opening:
            members.setdefault(key, double.replace('\\"', '"').replace("\\n", "\n") or single)
    return members


def _id_of(members: Mapping[str, Any], role: str) -> str | None:
    ids = [each for each in members_for(members, role) if type(each) in (str, int)]
    return str(ids[0])[:128] if ids else None


def _read_members(members: Mapping[str, Any], depth: int, written: str | None) -> Reading:
    if _TELLING_KEYS.isdisjoint(members):
        return ERROR if written is not None and _changed_nothing(members, written) else NEUTRAL
    name = members.get("name")
    long_running = name if isinstance(name, str) and "operations/" in name else None
    operation = _id_of(members, "operation") or long_running
    is_record = operation is None and _is_record(members)
    if _flags_error(members, is_record and written is None):
        return Reading("error", operation or _id_of(members, "task"))
    reading = _read_status(members, operation, is_record, written)
    if reading.status in ("error", "pending") or (is_record and written is None):
        return reading
    settled = (
        is_record or reading.status == "success" or ("id" in members and "jsonrpc" not in members)
    )
    inner = _read_inside(members, depth, written, settled)
    if inner.status == "neutral" and True in members_for(members, "success_flag"):
        inner = SUCCESS
    if inner.status == "neutral":
        return reading
    operation = operation or inner.operation_id or reading.operation_id
    return Reading(inner.status, operation, inner.echo)


def _is_record(members: Mapping[str, Any]) -> bool:
    """Whether it describes a thing, so that its status is the thing's and not the call's."""
    own = [key for key in members if key not in _TELLING_KEYS and key not in _ENVELOPE_NOISE]
    return (
        len(own) > 2
        or not _RECORD_KEYS.isdisjoint(own)
        or (len(own) > (own == ["id"]) and any(key.endswith(("id", "Id", "number")) for key in own))
    )


def _flags_error(members: Mapping[str, Any], is_data: bool) -> bool:
    if any(flag is False for flag in members_for(members, "success_flag")):
        return not is_data or bool(members_for(members, "error") or members_for(members, "message"))
    if any(flag is True for flag in members_for(members, "error_flag")):
        return True
    if any(type(code) is int and code != 0 for code in members_for(members, "exit_code")):
        return True
    if is_data:
        return False
    if any(
        str(code)[:1] in "45" and _is_http(code) for code in members_for(members, "http_status")
    ):
        return True
    return any(map(_names_error, members_for(members, "error"))) and True not in members_for(
        members, "success_flag"
    )


def _is_http(code: object) -> bool:
    return type(code) in (int, str) and len(str(code)) == 3 and str(code).isdecimal()


def _names_error(value: object) -> bool:
    if isinstance(value, str):
        return value.lower() not in ("", "none", "null", "ok", "0", "false", "no error", "success")
    return any(value) if isinstance(value, dict | list) else value is True


def _read_status(
    members: Mapping[str, Any], operation: str | None, is_record: bool, written: str | None
) -> Reading:
    named = operation or _id_of(members, "task")
    of_call = not is_record or ("task_id" in members and len(members) <= 3)
    for value in members_for(members, "status"):
        if not isinstance(value, str) or len(value) > 30:
            continue
        word = value.lower().replace(" ", "_").replace("-", "_")
        status = _STATUSES.get(word)
        if status == "error" and (
            of_call or (word == "error" and not KEYS["explanation"].isdisjoint(members))
        ):
            return Reading("error", named)
        if operation and word in _JOB_ENDINGS and written is None:
            return Reading("error", named)
        # With no job id, a "running" server or a "scheduled" meeting is finished work.
        if (status == "queued" and (of_call or word.endswith("queued"))) or (
            status == "running" and operation
        ):
            return Reading("pending", named)
        # A call that sets a status gets it back, and has not failed for that.
        if written is not None and (echo := _ENDING.sub("", word)) not in written:
            if status in ("error", "refused") or (operation and word in _JOB_ENDINGS):
                return Reading("error", named, echo)
            if status == "queued" or (not is_record and word in _WAITS):
                return Reading("pending", named, echo)
        if status == "success" and "conclusion" not in members:
            return Reading("success", named)
    return _read_progress(members, named)


def _read_progress(members: Mapping[str, Any], named: str | None) -> Reading:
    if 202 in members_for(members, "http_status"):
        return Reading("pending", named)
    if "conclusion" in members and members["conclusion"] == "success":
        return Reading("success", named)
    if named is not None and named == members.get("name"):
        return Reading("success" if True in members_for(members, "done_flag") else "pending", named)
    return SUCCESS if 0 in members_for(members, "exit_code") else NEUTRAL


def _read_inside(
    members: Mapping[str, Any], depth: int, written: str | None, settled: bool
) -> Reading:
    """Reads wrapped bodies and messages. Once `settled`, prose in them is only data."""
    if depth >= _MAX_DEPTH or 0 in members_for(members, "exit_code"):
        return NEUTRAL
    settled = settled or True in members_for(members, "success_flag")
    for value in members_for(members, "envelope") + members_for(members, "message"):
        if isinstance(value, dict | list):
            reading = read_status(value, "", written, depth + 1)
        elif isinstance(value, str) and (not settled or value.startswith("{")):
            reading = read_status(decode(value), value, written, depth + 1)
        else:
            continue
        if reading.status != "neutral":
            return reading
    return ERROR if written is not None and _changed_nothing(members, written) else NEUTRAL


def _changed_nothing(members: Mapping[str, Any], written: str) -> bool:
    """As in `{"rows_affected": 0}`, or `{"approved": false}` from a tool named for approving."""
    if all(members.values()):
        return False
    flags = [members[key] for key in _FINAL_FLAGS.intersection(members)]
    # A new draft is "sent": false, and an upsert that updates is "created": false.
    sends = members.get("delivered", members.get("sent")) is False and _SENDING.search(written)
    if True not in flags and (sends or (False in flags and not _is_record(members))):
        return "draft" not in written
    counts = [key for key in members if _CHANGE_KEY.fullmatch(key)]
    named = [key for key in members if key in PAST and re.search(rf"(?<!un){PAST[key]}", written)]
    if not (keys := counts + named) or any(members[key] not in (False, 0) for key in keys):
        return False
    return not _is_record({key: value for key, value in members.items() if key not in keys})
