"""SWE-agent's trajectories. `history` has the run with its calls, `trajectory` without ids."""

from collections.abc import Iterator

from callproof_formats.logs.building import Builder, one_by_one
from callproof_formats.logs.format import Found, LogFormat, Record
from callproof_formats.parts import Call, Json, Result, mappings, prose, speech, string
from callproof_formats.providers import chat


def owns(value: Json) -> bool:
    return isinstance(value.get("trajectory"), list) and ("history" in value or "info" in value)


def read(record: Record) -> Iterator[Found]:
    log = Builder("swe-agent", record)
    history = [each for each in mappings(record.value.get("history")) if not each.get("is_demo")]
    if any(each.get("tool_calls") for each in history):
        for message in history:
            log.at(message)
            ids = message.get("tool_call_ids")
            if isinstance(ids, list) and ids:
                log.add(*[Result(string(each), prose(message.get("content"))) for each in ids])
            else:
                log.add(*chat.read_message(message))
    else:
        for message in history[:2]:
            log.add(*speech(message.get("role"), message.get("content")))
        for number, step in enumerate(mappings(record.value["trajectory"])):
            log.at(step)
            call = Call(f"step-{number}", "bash", {"command": string(step.get("action"))})
            log.respond([*speech("assistant", step.get("thought")), call])
            log.add(Result(call.call_id, step.get("observation") or ""))
    yield from log.finish()


FORMAT = LogFormat(name="swe-agent", owns=owns, read=one_by_one(read))
