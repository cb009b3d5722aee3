"""The results of tau2-bench: simulations, in which the user may call tools too."""

from collections.abc import Iterator

from callproof_formats.logs.building import Builder, one_by_one
from callproof_formats.logs.format import Found, LogFormat, Record
from callproof_formats.parts import Call, Given, Json, Result, mapping, mappings, speech, string


def owns(value: Json) -> bool:
    return any("messages" in each for each in _simulations(value)[:1])


def _simulations(value: Json) -> list[Json]:
    is_one = "task_id" in value and "termination_reason" in value
    return [value] if is_one else mappings(value.get("simulations"))


def read(record: Record) -> Iterator[Found]:
    environment = mapping(mapping(record.value.get("info")).get("environment_info"))
    for simulation in _simulations(record.value):
        log = Builder("tau2", record)
        log.id, log.identity = string(simulation.get("id")), simulation
        log.hides_its_prompt = not environment.get("policy")
        log.add(Given(string(environment.get("policy"))))
        for message in mappings(simulation.get("messages")):
            log.at(message, message.get("timestamp"))
            _read_message(message, log)
        yield from log.finish()


def _read_message(message: Json, log: Builder) -> None:
    role, content = message.get("role"), message.get("content")
    if role == "assistant":
        calls = [
            Call(string(each.get("id")), string(each.get("name")), each.get("arguments"))
            for each in mappings(message.get("tool_calls"))
        ]
        log.respond([*speech(role, content), *calls])
    elif role == "tool":
        for each in mappings(message.get("tool_messages")) or [message]:
            if each.get("requestor") != "user":
                log.add(
                    Result(
                        string(each.get("id")), each.get("content"), "", each.get("error") is True
                    )
                )
    elif content:
        log.add(*speech(role, content))


FORMAT = LogFormat(name="tau2", owns=owns, read=one_by_one(read))
