"""Whatever a parser is given, it refuses it by name or makes events that the pipeline can hold."""

import json
import random
from contextlib import suppress
from pathlib import Path

import pytest
from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from callproof_connectors.files.policy_draft import draft_policy
from callproof_connectors.files.reading import LoggedEvent, read_files
from callproof_connectors.gateway.json_events import read_events
from callproof_formats.errors import InputError
from callproof_formats.logs.conversion import transcript_events
from callproof_formats.masking import Masker
from callproof_formats.traces import Translator
from callproof_schemas.codec import Codec
from callproof_streams.engine import Engine
from callproof_streams.engine.policy import PolicyError, load_policy
from tests.support import spans
from tests.support.script import Script

EXAMPLES = Path(__file__).parents[2] / "examples"
ROUNDS = 200
ODD = [
    None,
    True,
    0,
    -1,
    2**70,
    1.5,
    float("nan"),
    "",
    "\x00\ud83d",
    "x" * 300,
    "{",
    [],
    {},
    [[]],
    [{}],
]
ODD += ["user", "assistant", "tool", "text", "tool_use", "function_call", {"type": "text"}]


def mutated(value, rng):
    """Replaces or removes one value, anywhere inside."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.12:
        return rng.choice(ODD)
    copy = value.copy()
    key = rng.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if rng.random() < 0.1:
        del copy[key]
    else:
        copy[key] = mutated(copy[key], rng)
    return copy


def damaged(data, rng):
    at = rng.randrange(len(data))
    return data[:at] + rng.randbytes(rng.randrange(3)) + data[at + rng.randrange(4) :]


def variant(value, rng):
    if rng.random() < 0.2:
        return damaged(json.dumps(value, indent=rng.choice([None, 1])).encode(), rng)
    return json.dumps(mutated(value, rng)).encode()


def through_the_pipeline(events):
    masker, codec, engine = Masker(), Codec(), Engine()
    for event in events:
        engine.add(codec.decode(event["type"], codec.encode(masker.mask(event))), 0)
    engine.settle(0)
    return len(events)


def sample_events():
    script = Script()
    script.call("c1", "create_ticket", {"title": "x"}, "ok")
    script.verify("c1")
    script.answer("I created it.")
    return script.events


def test_files(tmp_path):
    rng, path, problems, taken = random.Random(1), tmp_path / "fuzzed", [], 0
    samples = [*map(json.loads, (EXAMPLES / "transcripts.jsonl").read_bytes().splitlines())]
    for _ in range(ROUNDS):
        path.write_bytes(variant(rng.choice([*samples, sample_events()]), rng))
        entries = list(read_files([path], problems.append))
        for entry in entries:
            logged = isinstance(entry, LoggedEvent)
            events = [entry.event] if logged else transcript_events(entry, now_us=0)
            taken += through_the_pipeline(events)
        path.write_text(draft_policy(entries), encoding="utf-8")
        load_policy(path)
    assert min(taken, len(problems)) > ROUNDS / 10


def span_attributes():
    called = spans.calls(("c1", "create_ticket", {"title": "x"}))
    genai = {
        "gen_ai.operation.name": "chat",
        "gen_ai.conversation.id": "c",
        "gen_ai.response.finish_reasons": ["stop"],
        "gen_ai.input.messages": [spans.user("Hi"), called, spans.result("c1", "ok")],
        "gen_ai.output.messages": [called],
        "gen_ai.tool.definitions": [{"function": {"name": "create_ticket", "parameters": {}}}],
    }
    tool = {"gen_ai.tool.name": "t", "gen_ai.tool.call.arguments": {"a": 1}, "error.type": "500"}
    message = "llm.output_messages.0.message"
    return [
        genai,
        {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.result": "ok", **tool},
        {
            "openinference.span.kind": "TOOL",
            "tool.name": "t",
            "output.value": '{"tool_call_id": 1}',
        },
        {
            "openinference.span.kind": "LLM",
            f"{message}.content": "Done.",
            f"{message}.tool_calls.0.tool_call.function.name": "t",
            f"{message}.tool_calls.0.tool_call.function.arguments": "{}",
            "llm.tools.0.tool.json_schema": '{"function": {"name": "t"}}',
        },
    ]


def traces_json(rng):
    attributes = mutated(rng.choice(span_attributes()), rng)
    span = spans.Trace().span(attributes if isinstance(attributes, dict) else {})
    body = spans.traces_body([span])
    return variant(json.loads(body), rng) if rng.random() < 0.3 else body


def traces_protobuf(rng):
    body = json.loads(spans.traces_body([spans.Trace().span(rng.choice(span_attributes()))]))
    request = json_format.ParseDict(body, ExportTraceServiceRequest())
    span = request.resource_spans[0].scope_spans[0].spans[0]
    span.trace_id, span.span_id = b"t" * 16, b"s" * 8
    return damaged(request.SerializeToString(), rng)


def logs_json(rng):
    message = {"content": "Done.", "tool_calls": [{"id": "c", "function": {"name": "t"}}]}
    name, body = rng.choice([("choice", {"message": message}), ("assistant.message", message)])
    record = {"eventName": f"gen_ai.{name}", "body": spans.any_value(mutated(body, rng))}
    return spans.logs_body([spans.Trace().span({}) | record | {"timeUnixNano": 10**18}])


@pytest.mark.parametrize(
    ("read", "make"),
    [
        (Translator().traces, traces_json),
        (Translator().traces, traces_protobuf),
        (Translator().logs, logs_json),
        (read_events, lambda rng: variant(sample_events(), rng)),
    ],
    ids=["traces in JSON", "traces in protobuf", "logs", "events"],
)
def test_requests(read, make):
    rng, taken = random.Random(2), 0
    for _ in range(ROUNDS):
        with suppress(InputError):
            taken += through_the_pipeline(read(make(rng), make is not traces_protobuf).events)
    assert taken > ROUNDS / 10


def test_policy_files(tmp_path):
    rng, path, problems = random.Random(3), tmp_path / "policy.toml", []
    for _ in range(ROUNDS):
        path.write_bytes(damaged((EXAMPLES / "policy.toml").read_bytes(), rng))
        try:
            load_policy(path)
        except PolicyError as error:
            problems.append(str(error))
    assert len(problems) > ROUNDS / 10
    assert all(each.startswith(str(path)) for each in problems)
