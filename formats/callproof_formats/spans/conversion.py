"""Turns one step into events, which depend on nothing but the step and its place.

Each step is a producer of its own, so its `seq` has no holes however spans are batched, and a
batch that is sent again gives the same event ids.

A tool's span is exported when it ends, and nothing shows that it began. So every call is
`dispatched`: by the model's span, which gives a slow tool the longer deadline; and by whatever
shows its result, since a request that was not captured is no sign that none was made.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, repeat

from callproof._errors import classify
from callproof_formats.parts import AssistantText, Call, Part, Result, UserText, string
from callproof_formats import to_events
from callproof_formats.spans.otlp import Signal
from callproof_formats.spans.placing import Place, is_unique
from callproof_formats.spans.steps import ModelStep, Step, ToolStep, structured
from callproof_formats.masking.content import NOT_JSON, canonical, parse
from callproof_schemas import Record, topics

_CUT_SHORT = {
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens"), "length"),
    **dict.fromkeys(("content_filter", "safety"), "filtered"),
}
_EARLIER_RESULTS = 16
_UNSEEN_PAST = "earlier-turns"

_Draft = tuple[str, int, Record]
"""A topic, a time, and the fields that are particular to the topic."""


def step_events(step: Step, place: Place) -> list[Record]:
    """Not masked yet."""
    signal, producer = step.signal, _producer(step)
    if isinstance(step, ModelStep):
        drafts = _model_drafts(step, place, producer)
    else:
        drafts = _tool_drafts(step, producer)
    envelope = {
        "conversation_id": place.conversation_id,
        "request_id": place.request_id,
        "agent": signal.text("gen_ai.agent.name", "agent.name")
        or string(signal.resource.get("service.name")),
        "producer_id": producer,
        "labels": {
            "tenant": signal.text("callproof.tenant") or None,
            "subject": signal.text("user.id", "enduser.id") or None,
            "release": string(signal.resource.get("service.version")) or None,
            "trace_id": signal.trace_id,
        },
    }
    return [
        {"type": topic, "event_id": f"{producer}-{seq}", "seq": seq, "occurred_at": at_us}
        | envelope
        | content
        for seq, (topic, at_us, content) in enumerate(drafts)
    ]


def _producer(step: Step) -> str:
    """A span and the log record that repeats its content are one producer, so they count once."""
    facet: object = None
    if isinstance(step, ModelStep):
        facet = (step.history is None, step.output is None, step.responded or step.signal.end_us)
    identity = ascii((step.signal.trace_id, step.signal.span_id, facet))
    return hashlib.sha256(identity.encode()).hexdigest()[:24]


def _model_drafts(step: ModelStep, place: Place, producer: str) -> Iterator[_Draft]:
    signal, output = step.signal, step.output or []
    history = step.history or []
    results = _with_tools(step.new_results(), history)
    for number, result in enumerate(results):
        yield _dispatch(result.call_id, result.tool, signal.start_us)
        yield topics.EXECUTION_END, signal.start_us, to_events.end(result, f"{producer}-{number}")
    # A list that lost entries would make a tool look as if it had not been offered.
    tools = {} if signal.lost_attributes else {tool.name: tool for tool in step.tools}
    calls = [part for part in output if isinstance(part, Call)]
    response = {"model": step.model or None, "response_id": _response_id(signal, calls)}
    for call in calls:
        request = to_events.request(_canonical(call), tools.get(call.tool))
        yield topics.TOOL_REQUEST, signal.end_us, request | response
        if call.executor == "client":
            yield _dispatch(call.call_id, call.tool, signal.end_us)
    hosted = _with_tools([part for part in output if isinstance(part, Result)], output)
    for number, result in enumerate(hosted, len(results)):
        yield topics.EXECUTION_END, signal.end_us, to_events.end(result, f"{producer}-{number}")
    text = to_events.said(output)
    asked = history[-1].text if history and isinstance(history[-1], UserText) else None
    # Every span repeats the schemas, and here they have served their purpose.
    offered = to_events.offered(replace(tool, schema=None) for tool in tools.values())
    shown = [*map(to_events.shown, results), *_earlier_results(step, place)]
    content = {
        "text": text,
        "text_withheld": step.output is None and not signal.failure,
        "finish": _finish(step),
        "prompt": {"user_request": asked or None, "tools": offered or None},
        "shown": None if step.history is None else shown,
    }
    yield topics.MODEL_OUTPUT, signal.end_us, content | response


def _with_tools(results: list[Result], parts: list[Part]) -> list[Result]:
    """Only a call is sure to name its tool. Results without ids answer the last calls in order."""
    calls = [part for part in parts if isinstance(part, Call)]
    by_id = {call.call_id: call.tool for call in calls}
    in_order = chain((call.tool for call in calls[-len(results) :]), repeat(""))
    return [
        replace(each, tool=each.tool or (by_id.get(each.call_id, "") if each.call_id else tool))
        for each, tool in zip(results, in_order, strict=False)
    ]


def _response_id(signal: Signal, calls: list[Call]) -> str:
    """Where a framework and its client are both instrumented, two spans report one response."""
    of_calls = next((f"of-{call.call_id}" for call in calls if is_unique(call.call_id)), None)
    return signal.text("gen_ai.response.id") or of_calls or signal.span_id


def _canonical(call: Call) -> Call:
    """Those two spans may space the same arguments differently."""
    value = parse(call.arguments)
    return call if value is NOT_JSON else replace(call, written=canonical(value).decode())


def _earlier_results(step: ModelStep, place: Place) -> list[Record]:
    """Tells the engine what the model had seen in earlier turns.

    Where those turns are not in this conversation, the entries match no call, and a recap is
    then not checkable instead of unsupported.
    """
    history, earlier = step.history or [], step.earlier_turns()
    current = [*history[len(earlier) :], *(step.output or []), *step.new_results()]
    reused = {part.call_id for part in current if isinstance(part, Call | Result)}
    results = [part for part in earlier if isinstance(part, Result)]
    ids = [each.call_id for each in results if each.call_id and each.call_id not in reused]
    if not ids and not place.whole and any(isinstance(part, AssistantText) for part in earlier):
        ids = [_UNSEEN_PAST]
    return [{"call_id": each, "tool": ""} for each in dict.fromkeys(ids[-_EARLIER_RESULTS:])]


def _finish(step: ModelStep) -> str | None:
    if not step.responded:
        return None
    if step.signal.failure:
        return "error"
    # A reason of "error" is not trusted: LangChain's instrumentor writes it where it found none.
    reason = step.finish_reason.lower()
    called = "tool_calls" if reason in ("tool_call", "tool_calls", "tool_use") else None
    return _CUT_SHORT.get(reason) or called or to_events.finish(step.output or [])


def _tool_drafts(step: ToolStep, producer: str) -> Iterator[_Draft]:
    signal = step.signal
    # MCP's span may repeat the span of the framework that called it, and must then yield to it.
    inferred = not step.call_id and "mcp.method.name" in signal.attributes
    # Without content there is no request to join, and an id keeps two runs of a tool apart.
    alone = step.arguments is None and step.result is None and not inferred
    call = {"call_id": step.call_id or (signal.span_id if alone else ""), "tool": step.tool}
    if note := _why_not_run(signal):
        yield (
            topics.TOOL_REQUEST,
            signal.end_us,
            call | {"phase": "skipped", "detail": {"note": note}},
        )
        return
    yield _dispatch(call["call_id"], step.tool, signal.start_us)
    call["execution_id"] = producer
    if not inferred:
        # Some instrumentors record a lone argument's value, or a repr, in place of the object.
        arguments = structured(step.arguments)
        start = {
            "arguments": arguments if isinstance(arguments, dict) else None,
            "definition": {"description": step.description} if step.description else None,
        }
        yield topics.EXECUTION_START, signal.start_us, call | start
    outcome, error = _outcome(step)
    detail = {"inferred": inferred, "tool_error": step.is_error}
    end = {"outcome": outcome, "error": error, "result": step.result, "detail": detail}
    yield topics.EXECUTION_END, signal.end_us, call | end


def _why_not_run(signal: Signal) -> str | None:
    """Frameworks also open a span for a call that they refuse or put off."""
    if signal.text("pydantic_ai.tool.failure_stage") == "validation":
        return "Its arguments were refused"
    interrupted = signal.failure is not None and signal.failure[0].endswith("GraphInterrupt")
    if interrupted or signal.text("pydantic_ai.tool.deferral.name"):
        return "Put off until it is approved or resumed"
    return None


def _outcome(step: ToolStep) -> tuple[str, Record | None]:
    if not step.signal.failure:
        return "failed" if step.is_error else "succeeded", None
    error_type, message = step.signal.failure
    # The SDK tells a failure from an unknown outcome by an exception's class name and status.
    name = error_type.rpartition(".")[2]
    status = {"status": int(name)} if name.isdecimal() and len(name) == 3 else {}
    kind = "Timeout" if "timeout" in name.lower() and name.islower() else name
    outcome, error = classify(type(kind if kind.isidentifier() else "", (Exception,), status)())
    return outcome, error | {"message": message or None, "error_code": error_type or None}


def _dispatch(call_id: str, tool: str, at_us: int) -> _Draft:
    return topics.TOOL_REQUEST, at_us, {"call_id": call_id, "tool": tool, "phase": "dispatched"}
