"""Turns one step into events, which depend on nothing but the step and its place.

Each step is a producer of its own, so its `seq` has no holes however spans are batched, and a
batch that is sent again gives the same event ids.

A tool's span is exported when it ends, and nothing shows that it began. So every call is
`dispatched`: by the model's span, which gives a slow tool the longer deadline; and by whatever
shows its result, since a request that was not captured is no sign that none was made.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, count, repeat

from callproof_formats import to_events
from callproof_formats.envelope import Envelope
from callproof_formats.errors import read_error_type
from callproof_formats.masking.content import NOT_JSON, as_text, canonical, parse
from callproof_formats.parts import (
    OUTPUT_TOOL,
    AssistantText,
    Call,
    Given,
    Part,
    Result,
    UserText,
    string,
)
from callproof_formats.spans.placing import Place, is_unique
from callproof_formats.spans.steps import ModelStep, Signal, Step, ToolStep, structured
from callproof_schemas.records import (
    Event,
    ExecutionError,
    Finish,
    Labels,
    ModelOutput,
    Outcome,
    ShownResult,
    ToolRequest,
)

_CUT_SHORT: dict[str, Finish] = {
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens"), "length"),
    **dict.fromkeys(("content_filter", "safety"), "filtered"),
}
_EARLIER_RESULTS = 16
_UNSEEN_PAST = "earlier-turns"

_Stamp = Callable[[int], Envelope]
"""Takes a time, and numbers the step's next event."""


def step_events(step: Step, place: Place) -> list[Event]:
    """Not masked yet."""
    signal, producer, numbers = step.signal, _producer(step), count()
    agent = signal.text("gen_ai.agent.name", "agent.name")
    labels: Labels = {
        "tenant": signal.text("callproof.tenant") or None,
        "subject": signal.text("user.id", "enduser.id") or None,
        "release": string(signal.resource.get("service.version")) or None,
        "trace_id": signal.trace_id,
    }

    def stamp(at_us: int) -> Envelope:
        seq = next(numbers)
        return {
            "event_id": f"{producer}-{seq}",
            "conversation_id": place.conversation_id,
            "request_id": place.request_id,
            "agent": agent or string(signal.resource.get("service.name")),
            "occurred_at": at_us,
            "producer_id": producer,
            "seq": seq,
            "labels": labels,
        }

    events = list(
        _model_events(step, place, producer, stamp)
        if isinstance(step, ModelStep)
        else _tool_events(step, producer, stamp)
    )
    for event in events:
        # The root span, which ends the turn, may be another service's.
        if event["type"] == "tool-request":
            event["detail"] = {**(event.get("detail") or {}), "outside_turn": True}
    return events


def turn_end(root: Signal, place: Place) -> Event:
    return {**_notice(root, place), "finish": "error" if root.failure else None, "turn_ended": True}


def blind_spot(unread: Signal, place: Place) -> Event:
    return {**_notice(unread, place), "blind_spot": "unread_record"}


def _notice(root: Signal, place: Place) -> ModelOutput:
    producer = hashlib.sha256(ascii((root.trace_id, root.span_id, "notice")).encode()).hexdigest()[
        :24
    ]
    return {
        "type": "model-output",
        "event_id": f"{producer}-0",
        "conversation_id": place.conversation_id,
        "request_id": place.request_id,
        "agent": root.text("gen_ai.agent.name", "agent.name")
        or string(root.resource.get("service.name")),
        "occurred_at": root.end_us,
        "producer_id": producer,
        "seq": 0,
        "labels": {
            "subject": root.text("user.id", "enduser.id") or None,
            "trace_id": root.trace_id,
        },
    }


def _producer(step: Step) -> str:
    """A span and the log record that repeats its content are one producer, so they count once."""
    facet: object = None
    if isinstance(step, ModelStep):
        facet = (step.history is None, step.output is None, step.responded or step.signal.end_us)
    identity = ascii((step.signal.trace_id, step.signal.span_id, facet))
    return hashlib.sha256(identity.encode()).hexdigest()[:24]


def _model_events(step: ModelStep, place: Place, producer: str, stamp: _Stamp) -> Iterator[Event]:
    signal, output = step.signal, step.output or []
    history = step.history or []
    results = _with_tools(step.new_results(), history)
    results = [each for each in results if not each.tool.startswith(OUTPUT_TOOL)]
    for number, result in enumerate(results):
        yield _dispatch(stamp(signal.start_us), result.call_id, result.tool)
        yield to_events.end(stamp(signal.start_us), result, f"{producer}-{number}")
    # A list that lost entries would make a tool look as if it had not been offered.
    tools = {} if signal.lost_attributes else {tool.name: tool for tool in step.tools}
    calls = [
        each for each in output if isinstance(each, Call) and not each.tool.startswith(OUTPUT_TOOL)
    ]
    given = [part.text for part in history if isinstance(part, Given)]
    model, response_id = step.model or None, _response_id(signal, calls)
    for call in calls:
        request = to_events.request(stamp(signal.end_us), _canonical(call), tools.get(call.tool))
        request["model"], request["response_id"] = model, response_id
        yield request
        if call.executor == "client":
            yield _dispatch(stamp(signal.end_us), call.call_id, call.tool)
    hosted = _with_tools([part for part in output if isinstance(part, Result)], output)
    for number, result in enumerate(hosted, len(results)):
        yield to_events.end(stamp(signal.end_us), result, f"{producer}-{number}")
    text = to_events.said(output)
    asked = history[-1].text if history and isinstance(history[-1], UserText) else None
    # Every span repeats the schemas, and here they have served their purpose.
    offered = to_events.offered(replace(tool, schema=None) for tool in tools.values())
    shown = [*map(to_events.shown, results), *_earlier_results(step, place)]
    yield {
        "type": "model-output",
        **stamp(signal.end_us),
        "model": model,
        "response_id": response_id,
        "text": text,
        "text_withheld": step.output is None and not signal.failure,
        "finish": _finish(step),
        "prompt": {"user_request": asked or None, "tools": offered or None, "given": given or None},
        "shown": None if step.history is None else shown,
    }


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
    return of_calls or signal.text("gen_ai.response.id") or signal.span_id


def _canonical(call: Call) -> Call:
    """Those two spans may space the same arguments differently."""
    value = parse(call.arguments)
    return call if value is NOT_JSON else replace(call, written=canonical(value).decode())


def _earlier_results(step: ModelStep, place: Place) -> list[ShownResult]:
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


def _finish(step: ModelStep) -> Finish | None:
    if not step.responded:
        return None
    if step.signal.failure:
        return "error"
    # A reason of "error" is not trusted: LangChain's instrumentor writes it where it found none.
    reason = step.finish_reason.lower()
    called: Finish | None = (
        "tool_calls" if reason in ("tool_call", "tool_calls", "tool_use") else None
    )
    return _CUT_SHORT.get(reason) or called or to_events.finish(step.output or [])


def _tool_events(step: ToolStep, producer: str, stamp: _Stamp) -> Iterator[Event]:
    signal = step.signal
    # MCP's span may repeat the span of the framework that called it, and must then yield to it.
    inferred = not step.call_id and "mcp.method.name" in signal.attributes
    # Without content there is no request to join, and an id keeps two runs of a tool apart.
    alone = step.arguments is None and step.result is None and not inferred
    # ADK names a call that the model left unnamed, and takes that id out of the history again.
    call_id = "" if step.call_id.startswith("adk-") and not alone else step.call_id
    call_id = call_id or (signal.span_id if alone else "")
    if note := _why_not_run(signal):
        yield {
            "type": "tool-request",
            **stamp(signal.end_us),
            "call_id": call_id,
            "tool": step.tool,
            "phase": "skipped",
            "detail": {"note": note},
        }
        return
    yield _dispatch(stamp(signal.start_us), call_id, step.tool)
    if not inferred:
        # Some instrumentors record a lone argument's value, or a repr, in place of the object.
        arguments = structured(step.arguments)
        yield {
            "type": "execution-start",
            **stamp(signal.start_us),
            "call_id": call_id,
            "tool": step.tool,
            "execution_id": producer,
            "arguments": as_text(arguments) if isinstance(arguments, dict) else None,
            "definition": {"description": step.description} if step.description else None,
        }
    outcome, error = _outcome(step)
    yield {
        "type": "execution-end",
        **stamp(signal.end_us),
        "call_id": call_id,
        "tool": step.tool,
        "execution_id": producer,
        "outcome": outcome,
        "error": error,
        "result": step.result,
        "detail": {"inferred": inferred, "tool_error": step.is_error},
    }


def _why_not_run(signal: Signal) -> str | None:
    """Frameworks also open a span for a call that they refuse or put off."""
    if signal.text("pydantic_ai.tool.failure_stage") == "validation":
        return "Its arguments were refused"
    interrupted = signal.failure is not None and signal.failure[0].endswith("GraphInterrupt")
    if interrupted or signal.text("pydantic_ai.tool.deferral.name"):
        return "Put off until it is approved or resumed"
    return None


def _outcome(step: ToolStep) -> tuple[Outcome, ExecutionError | None]:
    if not step.signal.failure:
        return "failed" if step.is_error else "succeeded", None
    error_type, message = step.signal.failure
    failure = read_error_type(error_type)
    return failure.outcome, {
        "category": failure.category,
        "message": message or None,
        "error_code": error_type or None,
        "retryable": failure.retryable,
    }


def _dispatch(envelope: Envelope, call_id: str, tool: str) -> ToolRequest:
    return {
        "type": "tool-request",
        **envelope,
        "call_id": call_id,
        "tool": tool,
        "phase": "dispatched",
    }
