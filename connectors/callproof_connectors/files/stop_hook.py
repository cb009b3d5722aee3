"""Judges the last answer in the log of a coding agent that is about to stop."""

from dataclasses import replace
from pathlib import Path

from callproof_connectors.files.judging import judge
from callproof_connectors.files.reading import read_files
from callproof_formats.errors import InputError
from callproof_formats.logs.claude_code import HOOK_FEEDBACK
from callproof_formats.logs.format import Gap, Message, Problem, Transcript
from callproof_formats.masking import Masker
from callproof_formats.parts import AssistantText, Call, Given, UserText
from callproof_schemas.records import ClaimRecord
from callproof_streams.engine.correction import correction_for
from callproof_streams.engine.policy import Policy

MAX_IN_A_ROW = 2
# The agent waits, so only the latest part of a long log is judged. The rest is a known gap.
MAX_MESSAGES = 120


def correction_at_stop(log: Path, answer: str | None, policy: Policy) -> str | None:
    """`answer` is as the hook was told it: the log may not hold it yet."""
    logs = [each for each in read_files([log], _refuse) if isinstance(each, Transcript)]
    if not logs or _times_sent_back(logs[-1].messages) >= MAX_IN_A_ROW:
        return None
    messages = _ending_in(answer, logs[-1].messages)
    if not messages:
        return None
    is_whole = len(messages) <= MAX_MESSAGES
    if not is_whole:
        messages = _latest(messages)
    (judged,) = judge([replace(logs[-1], messages=messages)], masker=Masker(), policy=policy)
    claims: list[ClaimRecord] = [
        record
        for record in judged.records
        if record["type"] == "claims"
        and record["verdict"] == "unsupported"
        and judged.sources[record["event_id"]] == "answer"
    ]
    return correction_for(claims, [], saw_history=is_whole)


def _refuse(problem: Problem) -> None:
    if not problem.is_harmless:
        raise InputError(f"{problem.source}: {problem.cause}")


def _times_sent_back(messages: list[Message]) -> int:
    times = 0
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, UserText):
            times = 0
        times += isinstance(part, Given) and part.text.startswith(HOOK_FEEDBACK)
    return times


def _ending_in(answer: str | None, messages: list[Message]) -> list[Message]:
    """The log with its last answer marked, or nothing if it has none."""
    last = max((n for n, each in enumerate(messages) if _is_a_step(each)), default=None)
    if last is None:
        return []
    logged = messages[last].parts
    if all(isinstance(part, AssistantText) for part in logged):
        said = [AssistantText(answer)] if answer else logged
        return [*messages[:last], replace(messages[last], parts=list(said), source="answer")]
    if not answer:
        return []
    end = messages[-1]
    final = Message(parts=[AssistantText(answer)], index=end.index + 1, source="answer")
    return [*messages, replace(final, at_us=end.at_us)]


def _is_a_step(message: Message) -> bool:
    return message.delegated_by is None and any(
        isinstance(part, AssistantText | Call | UserText) for part in message.parts
    )


def _latest(messages: list[Message]) -> list[Message]:
    kept = messages[-MAX_MESSAGES:]
    while not _is_a_step(kept[0]):
        del kept[0]
    gaps = [Gap("earlier_turns"), Gap("compacted")]
    return [replace(kept[0], parts=[*gaps, *kept[0].parts]), *kept[1:]]
