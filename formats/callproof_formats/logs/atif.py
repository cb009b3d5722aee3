"""The Agent Trajectory Interchange Format."""

from collections.abc import Iterator

from callproof_formats.logs.building import Builder, one_by_one
from callproof_formats.logs.format import Found, LogFormat, NotRun, Record
from callproof_formats.parts import (
    AssistantText,
    Call,
    Json,
    Result,
    mapping,
    mappings,
    prose,
    speech,
    string,
)
from callproof_formats.providers import responses


def owns(value: Json) -> bool:
    return string(value.get("schema_version")).startswith("ATIF") and "steps" in value


def read(record: Record) -> Iterator[Found]:
    value, log = record.value, Builder("atif", record)
    agent = mapping(value.get("agent"))
    log.id, log.agent = string(value.get("session_id")), string(agent.get("name")) or log.agent
    tools = mappings(agent.get("tool_definitions"))
    log.tools = responses.read_tools([each.get("function", each) for each in tools])
    log.hides_its_prompt = True
    for step in mappings(value["steps"]):
        log.at(step, step.get("timestamp"))
        if step.get("source") == "agent":
            _read_agents(step, log)
        elif step.get("source") in ("user", "system"):
            log.add(*speech(step["source"], step.get("message")))
        else:
            log.unknown("a step", step)
    yield from log.finish()


def _read_agents(step: Json, log: Builder) -> None:
    calls = [
        Call(
            string(each.get("tool_call_id")),
            string(each.get("function_name")),
            each.get("arguments"),
        )
        for each in mappings(step.get("tool_calls"))
    ]
    # OpenHands captions each action itself, in the past tense, before it has run.
    said = None if calls and log.agent == "openhands" else step.get("message")
    log.respond([*speech("assistant", said), *calls], model=step.get("model_name"))
    results = mappings(mapping(step.get("observation")).get("results"))
    by_id = {string(each.get("source_call_id")): prose(each.get("content")) for each in results}
    unnamed = [prose(each.get("content")) for each in results if not each.get("source_call_id")]
    for number, call in enumerate(calls):
        if call.call_id and call.call_id in by_id:
            log.add(Result(call.call_id, by_id[call.call_id]))
        elif unnamed:
            # One screen of output may answer several calls.
            log.add(Result(call.call_id, unnamed[min(number, len(unnamed) - 1)], call.tool))
        elif call.tool == "finish":
            log.add(NotRun(call.call_id, "skipped", "It only carries the answer"))
            log.respond([AssistantText(string(mapping(call.written).get("message")))])


FORMAT = LogFormat(name="atif", owns=owns, read=one_by_one(read))
