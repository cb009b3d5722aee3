"""The lines of a policy file that would prevent a false alarm."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from math import ceil
from typing import Literal, NamedTuple

from clickhouse_connect.driver import Client

from callproof_connectors.files.policy_draft import quoted
from callproof_connectors.queries.reading import IN_CONVERSATION, Row, select
from callproof_streams.engine.policy import UNIT_MS, Policy

_SILENCE = timedelta(days=7)

_DEADLINES = {
    ("orphaned_call", "deadline"): ("start", "dispatch"),
    ("orphaned_call", "never_picked_up"): ("dispatch",),
    ("stuck_stream", "never_done"): ("stream",),
    ("stuck_stream", "done_then_nothing"): ("stream",),
    ("approval_abandoned", "deadline"): ("approval",),
    ("hung_execution", "never_ended"): ("execution",),
    ("hung_execution", "never_completed"): ("operation",),
    ("verification_missing", "deadline"): ("verification",),
    ("verification_failed", "mismatch"): ("settle",),
}
_READS = ("If {} only reads", 'effect = "read"')
_REPEATS = ("If running {} twice does no harm", "repeatable = true")
_NEEDS_NO_READ_BACK = ("If {} needs no read-back", 'complete_on = "result"')
_TOOL_KEYS = {
    ("duplicate_execution", "same_call"): _REPEATS,
    ("duplicate_execution", "same_business_key"): _REPEATS,
    ("blind_retry", "after_unknown"): _READS,
    ("wrong_tool", "not_allowed"): _READS,
    ("masked_error", "error_in_result"): _READS,
    ("verification_missing", "deadline"): _NEEDS_NO_READ_BACK,
    ("unsupported_claim", "unverified"): _NEEDS_NO_READ_BACK,
}
_ACCEPTS = ("If {} has done its work once it accepts it", "accepted_is_done = true")

_CLAIM = f"SELECT text FROM claims WHERE {IN_CONVERSATION} AND id = {{id:String}}"
_CALL = f"""
    SELECT dateDiff('millisecond', occurred_at, coalesce(verified_at, ended_at, started_at)) AS ms,
        arrayExists(id -> id IN (
            SELECT event_id FROM events WHERE {IN_CONVERSATION} AND status = 'accepted'), event_ids)
            OR state = 'accepted' AS was_accepted
    FROM calls WHERE {IN_CONVERSATION} AND id = {{id:String}}
"""
_TOOLS_THAT_WORKED = f"""
    SELECT tool FROM calls WHERE {IN_CONVERSATION} AND request_id = {{id:String}}
        AND state IN ('succeeded', 'verified')
    GROUP BY tool ORDER BY min(effect = 'read'), max(occurred_at) DESC LIMIT 3
"""


class Remedy(NamedTuple):
    when: str
    """What must be so for it to be right."""
    file: Literal["policy", "rules"]
    lines: str


def remedies_for(client: Client, policy: Policy, anomaly: Row) -> list[Remedy]:
    """For a false alarm: alternatives, the narrowest first, or else a silence for the alerter."""
    if anomaly["mark"] != "false_alarm":
        return []

    def read(query: str, id_: str) -> list[Row]:
        return select(client, query, conversation=anomaly["conversation_id"], id=id_)

    call = next(iter(read(_CALL, anomaly["call"])), {})
    found = [*_for_tool(anomaly, call, policy)] if anomaly["tool"] else []
    if words := next((row["text"] for row in read(_CLAIM, anomaly["claim"])), ""):
        if anomaly["reason"] in ("no_call", "no_lookup"):
            found += [
                _in_tool(
                    row["tool"],
                    "If {} is what does this",
                    f"claim_phrases = {_list(*policy.rule(row['tool']).claim_phrases, words)}",
                )
                for row in read(_TOOLS_THAT_WORKED, anomaly["request_id"])
            ]
        when = "If this wording claims nothing. Shorten it to the words that recur"
        found.append(Remedy(when, "policy", f"[claims]\nignore = {_list(words)}"))
    return found or [_silence(anomaly)]


def _for_tool(anomaly: Row, call: Row, policy: Policy) -> Iterator[Remedy]:
    tool, fault = anomaly["tool"], (anomaly["kind"], anomaly["reason"])
    # The end of a turn or a response shows these for certain, whatever the deadline.
    is_certain = anomaly["confirmed"] and anomaly["kind"] == "stuck_stream"
    if (keys := _DEADLINES.get(fault)) and not is_certain:
        current = policy.deadlines_of(tool)
        lines = (
            f'deadlines.{key} = "{_duration(2 * max(getattr(current, key), call.get("ms") or 0))}"'
            for key in keys
        )
        yield _in_tool(tool, "If {} may take longer", "\n".join(lines))
    if key := _TOOL_KEYS.get(fault):
        yield _in_tool(tool, *key)
    if fault == ("unsupported_claim", "not_finished") and call.get("was_accepted"):
        yield _in_tool(tool, *_ACCEPTS)


def _in_tool(tool: str, when: str, lines: str) -> Remedy:
    return Remedy(when.format(tool), "policy", f"[tools.{quoted(tool)}]\n{lines}")


def _silence(anomaly: Row) -> Remedy:
    names = [name for name in ("kind", "reason", "agent", "tool") if anomaly[name]]
    match = ", ".join(f"{name} = {quoted(anomaly[name])}" for name in names)
    until = datetime.now(UTC) + _SILENCE
    lines = f"[[silences]]\nmatch = {{ {match} }}\nuntil = {until:%Y-%m-%dT%H:00:00Z}"
    return Remedy("No policy changes this verdict. To stop its alerts for a week", "rules", lines)


def _list(*phrases: str) -> str:
    return f"[{', '.join(map(quoted, dict.fromkeys(phrases)))}]"


def _duration(ms: int) -> str:
    unit = next((unit for unit in ("d", "h", "m") if ms >= 2 * UNIT_MS[unit]), "s")
    return f"{ceil(ms / UNIT_MS[unit])}{unit}"
