"""ShareGPT's `conversations`, with calls as `function_call` turns or in Hermes' tags."""

import re
from collections.abc import Iterator

from callproof_formats.logs.building import Builder, one_by_one
from callproof_formats.logs.format import Found, LogFormat, Record
from callproof_formats.parts import Call, Given, Json, Result, mapping, mappings, speech, string
from callproof_formats.providers import responses
from callproof_formats.spans.steps import structured

_ROLES = {"human": "user", "user": "user", "system": "system"}
_CALL = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)
_RESPONSE = re.compile(r"<tool_response>(.*?)(?:</tool_response>|\Z)", re.DOTALL)


def owns(value: Json) -> bool:
    return any("from" in turn for turn in mappings(value.get("conversations"))[:10])


def read(record: Record) -> Iterator[Found]:
    value, log = record.value, Builder("sharegpt", record)
    log.id = str(value.get("id") or "")
    tools = mappings(structured(value.get("tools")))
    log.tools = responses.read_tools([each.get("function", each) for each in tools])
    log.add(Given(string(value.get("system"))))
    for turn in mappings(value["conversations"]):
        log.at(turn)
        speaker, text = string(turn.get("from")), string(turn.get("value"))
        if speaker in ("observation", "tool", "function", "function_response") or (
            speaker != "system" and text.lstrip().startswith("<tool_response>")
        ):
            log.add(*map(_result, _RESPONSE.findall(text) or [text]))
        elif speaker == "function_call":
            log.respond(_calls([text], log))
        elif speaker in ("gpt", "assistant", "chatgpt", "model", "bot"):
            said = speech("assistant", _CALL.sub("", text))
            log.respond([*said, *_calls(_CALL.findall(text), log)])
        elif speaker in _ROLES:
            log.add(*speech(_ROLES[speaker], text))
        else:
            log.unread("a turn's speaker is not known")
    yield from log.finish()


def _calls(texts: list[str], log: Builder) -> list[Call]:
    calls = []
    for written in map(structured, texts):
        entries = mappings(written if isinstance(written, list) else [written])
        if not entries or not all(string(each.get("name")) for each in entries):
            log.unread("a call is not JSON with a name")
        calls += [Call("", e["name"], e.get("arguments")) for e in entries if string(e.get("name"))]
    return calls


def _result(text: str) -> Result:
    wrapped = mapping(structured(text))
    if wrapped.keys() - {"tool_call_id"} == {"name", "content"}:
        return Result("", wrapped["content"], string(wrapped["name"]))
    return Result("", text.strip())


FORMAT = LogFormat(name="sharegpt", owns=owns, read=one_by_one(read))
