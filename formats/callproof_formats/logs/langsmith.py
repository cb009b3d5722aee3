"""LangSmith's runs. One may come as a `post` and a `patch`, or hold its children."""

from collections.abc import Iterator

from callproof_formats.logs.building import micros
from callproof_formats.logs.embedded import decoded, model_step, tool_step
from callproof_formats.logs.format import Found, LogFormat, Problem, Record, Span
from callproof_formats.logs.messages import MessageReader
from callproof_formats.parts import Json, mapping, mappings, string
from callproof_formats.spans.steps import Signal, Step, hex_id

NAME = "langsmith"


def owns(value: Json) -> bool:
    first = (mappings(value.get("runs")) or [value])[0]
    return "id" in first and ("dotted_order" in first or "run_type" in first)


def _runs(value: Json) -> Iterator[Json]:
    yield from [value] * ("id" in value)
    for child in mappings(value.get("runs") or value.get("child_runs")):
        yield from _runs(child)


def _signal(run: Json) -> Signal:
    metadata = mapping(mapping(run.get("extra")).get("metadata"))
    start, error = micros(run.get("start_time")) or 0, string(run.get("error"))
    return Signal(
        name=string(run.get("name")),
        trace_id=hex_id(run.get("trace_id") or run.get("id"), 32),
        span_id=hex_id(run.get("id"), 16),
        parent_id=hex_id(run.get("parent_run_id"), 16),
        start_us=start,
        end_us=micros(run.get("end_time")) or start,
        attributes={
            "session.id": metadata.get("thread_id") or metadata.get("session_id"),
            "gen_ai.request.model": metadata.get("ls_model_name"),
        },
        resource={"service.name": NAME},
        failure=(error.partition("(")[0][:80], error) if error else None,
    )


def log_format(reader: MessageReader) -> LogFormat:
    def step_of(run: Json, record: Record) -> Step | None:
        given, answer = mapping(run.get("inputs")), mapping(run.get("outputs"))
        if run.get("run_type") == "llm":
            return model_step(_signal(run), given, answer, reader, record)
        if run.get("run_type") not in ("tool", "retriever"):
            return None
        arguments = decoded(given["input"]) if given.keys() == {"input"} else given
        call_id = string(mapping(run.get("extra")).get("tool_call_id"))
        result = answer.get("output", answer or None)
        return tool_step(_signal(run), string(run.get("name")), call_id, arguments, result)

    def read(records: Iterator[Record]) -> Iterator[Found]:
        runs: dict[str, tuple[Json, Record]] = {}
        for record in records:
            if not owns(record.value):
                yield Problem(record.source(), record.fault or "expected a run")
            for run in _runs(record.value):
                known = runs.setdefault(str(run["id"]), ({}, record))[0]
                if "chain" not in (known.get("run_type"), run.get("run_type")):
                    known |= {key: value for key, value in run.items() if value is not None}
                known.setdefault("run_type", run.get("run_type"))
        for run, record in runs.values():
            if step := step_of(run, record):
                yield Span(step.signal, record.source(), NAME, step)

    return LogFormat(name=NAME, owns=owns, read=read, gathers=True)
