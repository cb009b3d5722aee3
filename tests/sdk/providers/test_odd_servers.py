"""What compatible servers, proxies and hosted tools really send."""

import json

import pytest

import callproof
from tests.sdk.providers import wire
from tests.sdk.providers.apis import (
    ANSWER,
    ANTHROPIC,
    ARGUMENTS,
    CALL_ID,
    CHAT,
    GEMINI,
    RESPONSES,
    RESULT,
    TOOL,
    events_of,
    findings,
    finishes,
    states,
)

A, B = '{"title": "A"}', '{"title": "B"}'


def completed_calls(recorder):
    requests = events_of(recorder, "tool-request")
    return [each for each in requests if each["phase"] == "arguments_done"]


def fragment(arguments, name=None, **fields):
    return CHAT.chunk(
        {"tool_calls": [{**fields, "function": {"name": name, "arguments": arguments}}]}
    )


TWO_CALLS = {
    "one index": [fragment(A, TOOL, index=0, id="a"), fragment(B, TOOL, index=0, id="b")],
    "no index or id": [fragment(A[:4], TOOL), fragment(A[4:]), fragment(B, TOOL)],
    "one id": [fragment(A, TOOL, index=0, id="x"), fragment(B, TOOL, index=1, id="x")],
    "interleaved": [
        fragment(A[:4], TOOL, index=0, id="a"),
        fragment(B[:4], TOOL, index=1, id="b"),
        fragment(A[4:], index=0),
        fragment(B[4:], index=1),
    ],
    "name repeated": [
        fragment(A[:4], TOOL, index=0),
        fragment(A[4:], TOOL, index=0),
        fragment(B, TOOL, index=1),
    ],
}


@pytest.mark.parametrize("chunks", TWO_CALLS.values(), ids=TWO_CALLS)
def test_parallel_chat_calls_are_kept_apart(chunks, recorder):
    wire.script.play([*chunks, CHAT.chunk({}, "stop")])

    CHAT.send(CHAT.ask(), stream=True)

    assert [each["arguments"] for each in completed_calls(recorder)] == [A, B]
    assert states(recorder) == [(TOOL, "requested")] * 2
    assert finishes(recorder) == ["tool_calls"]


def test_a_finish_reason_after_every_call_loses_none(recorder):
    ending = CHAT.chunk({}, "tool_calls")
    first, second = TWO_CALLS["one index"]
    wire.script.play([first, ending, second, ending])

    CHAT.send(CHAT.ask(), stream=True)

    assert [each["arguments"] for each in completed_calls(recorder)] == [A, B]
    assert len({event["request_id"] for event in recorder.events}) == 1


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("chunk_bytes", [1, 10**6])
def test_any_line_ending_and_chunking_give_the_same(newline, chunk_bytes, recorder):
    text = "티켓을 만들까요?"
    chunk = json.dumps(CHAT.chunk({"content": text}), ensure_ascii=False, indent=1)
    lines = "".join(f"data:{line}\n" for line in chunk.splitlines())
    body = f": keep-alive\n\n{lines}\ndata: [DONE]\n\n".encode().replace(b"\n", newline)
    wire.script.play(wire.reply(body, chunk_bytes=chunk_bytes))

    assert len(CHAT.send(CHAT.ask(), stream=True)) == 1

    [output] = events_of(recorder, "model-output")
    assert (output["text"], output["finish"]) == (text, "completed")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("reason", "finding"),
    [("length", "stuck_stream/never_done"), ("tool_calls", "invalid_arguments/syntax")],
)
def test_broken_json_is_the_models_mistake_unless_it_was_cut_off(reason, finding, stream, recorder):
    opening = fragment(A[:4], TOOL, index=0, id="a")
    whole = CHAT.body(opening["choices"][0]["delta"], reason)
    wire.script.play([opening, CHAT.chunk({}, reason)] if stream else whole)

    CHAT.send(CHAT.ask(), stream=stream)

    assert findings(recorder) == [finding]


def test_anthropics_repaired_arguments_do_not_count_as_complete(recorder):
    wire.script.play(ANTHROPIC.call() | {"stop_reason": "max_tokens"})

    ANTHROPIC.send(ANTHROPIC.ask())

    assert findings(recorder) == ["stuck_stream/never_done"]


def test_a_block_that_stops_twice_is_one_call_run_twice(recorder):
    events = ANTHROPIC.call_stream()
    wire.script.play([*events[:5], *events[4:]])

    with callproof.conversation().turn():
        for event in ANTHROPIC.start(ANTHROPIC.ask()):
            if event.type == "content_block_stop":
                with callproof.execute(TOOL, ARGUMENTS, call_id=CALL_ID) as execution:
                    execution.succeed(RESULT)

    assert [anomaly["kind"] for anomaly in recorder.anomalies] == ["duplicate_execution"]


def test_an_id_that_changes_in_the_final_snapshot_is_one_call(recorder):
    events = RESPONSES.call_stream()
    events[-1]["response"]["output"][0]["call_id"] = "changed"
    wire.script.play(events, RESPONSES.answer())

    RESPONSES.send(RESPONSES.ask(), stream=True)
    RESPONSES.send(RESPONSES.follow_up(RESULT))

    assert completed_calls(recorder)[-1]["detail"]["former_call_id"] == CALL_ID
    assert states(recorder) == [(TOOL, "succeeded")]
    assert findings(recorder) == []


def test_the_final_snapshot_completes_a_call_that_no_event_did(recorder):
    events = RESPONSES.call_stream()
    wire.script.play([*events[: RESPONSES.cut], events[-1]])

    RESPONSES.send(RESPONSES.ask(), stream=True)

    assert [json.loads(each["arguments"]) for each in completed_calls(recorder)] == [ARGUMENTS]


def test_results_that_alternate_with_their_calls_are_all_shown(recorder):
    [item] = RESPONSES.call()["output"]
    calls = [
        item | {"call_id": f"{CALL_ID}{n}", "arguments": text} for n, text in enumerate((A, B))
    ]
    history = []
    for call in calls:
        history += [
            call,
            {"type": "function_call_output", "call_id": call["call_id"], "output": "T-17"},
        ]
    wire.script.play(RESPONSES.body("r-1", *calls), RESPONSES.answer())

    RESPONSES.send(RESPONSES.ask())
    RESPONSES.send(RESPONSES.ask() | {"input": history})

    assert states(recorder) == [(TOOL, "succeeded")] * 2
    assert findings(recorder) == []


HOSTED = {"id": "mcpr_1", "name": TOOL, "arguments": A, "server_label": "tickets"}


@pytest.mark.parametrize(
    ("approve", "outcome", "state"),
    [
        (True, {"output": "T-17"}, "succeeded"),
        (True, {"error": "Forbidden"}, "failed"),
        (False, None, "denied"),
    ],
)
def test_a_hosted_call_follows_its_approval(approve, outcome, state, recorder):
    asking = {"type": "mcp_approval_request", **HOSTED}
    decision = {
        "type": "mcp_approval_response",
        "approval_request_id": "mcpr_1",
        "approve": approve,
    }
    run = {**HOSTED, "type": "mcp_call", "id": "mcp_2", "approval_request_id": "mcpr_1"}
    items = [*([run | outcome] if outcome else []), *RESPONSES.answer()["output"]]
    wire.script.play(RESPONSES.body("r-1", asking), RESPONSES.body("r-2", *items))

    RESPONSES.send({"input": "Go"})
    assert states(recorder) == [(TOOL, "waiting_for_approval")]
    RESPONSES.send({"input": [asking, decision]})

    [call] = recorder.calls
    assert (call["executor"], call["state"]) == ("provider", state)
    kinds = [anomaly["kind"] for anomaly in recorder.anomalies]
    assert kinds == ([] if state == "succeeded" else ["unsupported_claim"])


def test_a_hosted_result_may_come_in_a_later_response(recorder):
    use = {"type": "server_tool_use", "id": "s-1", "name": "bash_code_execution", "input": {}}
    outcome = {"type": "bash_code_execution_result", "return_code": 1}
    result = {"type": "bash_code_execution_tool_result", "tool_use_id": "s-1", "content": outcome}
    wire.script.play(ANTHROPIC.body([use], "pause_turn"), ANTHROPIC.body([result], "end_turn"))

    with callproof.conversation().turn():
        ANTHROPIC.send(ANTHROPIC.ask())
        ANTHROPIC.send(ANTHROPIC.ask())

    assert states(recorder) == [("bash_code_execution", "failed")]
    assert finishes(recorder) == ["paused", "completed"]


def test_geminis_code_execution_has_no_ids(recorder):
    code = {"executableCode": {"language": "PYTHON", "code": "print(1)"}}
    outcomes = [
        {"codeExecutionResult": {"outcome": f"OUTCOME_{name}"}} for name in ("FAILED", "OK")
    ]
    wire.script.play(GEMINI.body(code, outcomes[0], code, outcomes[1], reason="STOP"))

    GEMINI.send(GEMINI.ask())

    assert states(recorder) == [("code_execution", "failed"), ("code_execution", "succeeded")]


@pytest.mark.parametrize(
    ("api", "tools", "reply"),
    [
        (GEMINI, {"config": {"cached_content": "cachedContents/1"}}, GEMINI.call()),
        (RESPONSES, {"prompt": {"id": "pmpt_1"}}, RESPONSES.call(tool="other")),
        (ANTHROPIC, {"tools": [{"type": "browser_toolset_20260801"}]}, ANTHROPIC.call()),
    ],
    ids=["cache", "stored prompt", "toolset"],
)
def test_tools_that_the_request_does_not_list_are_not_called_wrong(api, tools, reply, recorder):
    wire.script.play(reply)

    api.send(api.ask() | tools)

    assert len(recorder.calls) == 1
    assert findings(recorder) == []


def test_the_text_of_a_stream_that_breaks_is_still_judged(recorder):
    wire.script.play(RESPONSES.answer_stream()[:-1])

    RESPONSES.send(RESPONSES.ask(), stream=True)

    assert [event["text"] for event in events_of(recorder, "model-output")] == [ANSWER]
    assert findings(recorder) == ["unsupported_claim/no_call"]


@pytest.mark.parametrize(
    ("ran_on", "expected"), [(ARGUMENTS, []), ({}, ["invalid_arguments/changed"])]
)
def test_arguments_that_come_only_with_the_whole_response(ran_on, expected, recorder):
    @callproof.tool
    def create_ticket(**_):
        return RESULT

    [item] = RESPONSES.call()["output"]
    empty = {"item": {**item, "arguments": ""}}
    events = [
        ("output_item.added", empty),
        ("function_call_arguments.done", {"arguments": ""}),
        ("output_item.done", empty),
    ]
    wire.script.play(RESPONSES.stream(RESPONSES.call(), events, "fc_1"))

    with callproof.conversation().turn("File it."):
        RESPONSES.send(RESPONSES.ask(), stream=True)
        create_ticket(**ran_on)

    assert [json.loads(each["arguments"]) for each in completed_calls(recorder)] == [ARGUMENTS]
    assert states(recorder) == [(TOOL, "succeeded")]
    assert findings(recorder) == expected
    assert all(each["owner"] != "model" for each in recorder.anomalies)


@pytest.mark.parametrize(("earlier", "verdict"), [(2, "not_checkable"), (0, "unsupported")])
def test_a_chat_picked_up_midway_from_text_alone_is_not_accused(earlier, verdict, recorder):
    request = CHAT.ask()
    history = [*request["messages"], {"role": "assistant", "content": "Done."}][:earlier]
    request["messages"] = [*history, {"role": "user", "content": "What have you done so far?"}]
    wire.script.play(CHAT.answer())

    CHAT.send(request)

    assert [each["verdict"] for each in recorder.claims] == [verdict]
