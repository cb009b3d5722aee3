"""Spans into verdicts, however they are batched."""

import json
from itertools import permutations

import pytest

from callproof_formats.spans import placing
from callproof_formats.traces import Translator
from tests.support.spans import (
    Trace,
    Verdicts,
    any_value,
    calls,
    logs_body,
    result,
    says,
    traces_body,
    translate,
    user,
)

ASKED = user("Open a ticket.")
ARGUMENTS = {"title": "Printer"}
CREATED = '{"id": "T-1"}'
CLAIM = says("I created the ticket.")
ERROR = {"code": 2, "message": "refused"}


def one_call(trace, *, named=None, call_id="c1", tool_id="c1", returned=CREATED, **tool_fields):
    called = calls((call_id, "create_ticket", ARGUMENTS))
    return [
        trace.chat([ASKED], called, conversation=named),
        trace.tool("create_ticket", tool_id, ARGUMENTS, returned, **tool_fields),
        trace.chat([ASKED, called, result(call_id, returned)], CLAIM, conversation=named),
    ]


def judged(*batches):
    return Verdicts(translate(*batches))


@pytest.mark.parametrize("named", ["chat-1", None], ids=["model spans named", "root alone named"])
@pytest.mark.parametrize("tool_id", ["c1", None])
def test_an_honest_run_raises_nothing_in_any_order_of_batches(named, tool_id):
    trace = Trace()
    spans = [*one_call(trace, named=named, tool_id=tool_id), trace.agent("chat-1")]
    for order in permutations(spans):
        verdicts = judged(*([span] for span in order))
        assert verdicts.ever_raised == []
        assert (verdicts.states, verdicts.claim_verdicts) == (["succeeded"], ["supported"])


def test_another_service_s_root_span_ends_the_turn_once_the_agent_has_answered():
    trace = Trace()
    asked, ran, answered = one_call(trace, named="chat-1")
    root = trace.agent("chat-1", "front-door")
    assert judged([asked, ran, answered], [root]).turn_reasons[-1] == "succeeded"
    assert judged([asked, ran], [root], [answered]).turn_reasons[-1] == "succeeded"
    assert "succeeded" not in judged([asked, ran], [root]).turn_reasons


@pytest.mark.parametrize("ids", [("call_8fK2mQ7xLp4Z", ""), ("", "call_8fK2mQ7xLp4Z")])
def test_a_request_that_two_spans_report_is_one_call_though_one_has_no_id(ids):
    trace = Trace()
    spans = [trace.chat([ASKED], calls((each, "create_ticket", ARGUMENTS))) for each in ids]
    spans += one_call(trace, call_id=max(ids), tool_id=None)[1:]
    for order in permutations(spans):
        verdicts = judged(*([span] for span in order))
        made = [(c["call_id"], c["state"]) for c in verdicts.calls if not c["retracted"]]
        assert (made, verdicts.anomalies) == ([(max(ids), "succeeded")], [])


def test_a_failure_that_only_the_tool_span_shows_is_caught_in_any_order():
    trace = Trace()
    spans = [*one_call(trace, named="chat-1", returned="", status=ERROR), trace.agent("chat-1")]
    for order in permutations(spans):
        found = judged(*([span] for span in order)).anomalies
        assert [(each["reason"], each["severity"]) for each in found] == [
            ("call_failed", "critical")
        ]


def test_a_tool_span_takes_the_conversation_of_its_trace():
    trace = Trace()
    in_one = translate([*one_call(trace), trace.agent("chat-1")])
    apart = translate(*([span] for span in one_call(Trace(), named="chat-1")))
    assert {event["conversation_id"] for batch in in_one + apart for event in batch} == {"chat-1"}


def test_a_batch_sent_again_gives_the_same_events_even_once_the_name_is_known():
    trace = Trace()
    spans = one_call(trace)
    first, _, again = translate(spans, [trace.agent("chat-1")], spans)
    assert first == again
    assert judged(spans, spans).states == ["succeeded"]


def test_an_honest_run_split_between_two_gateways_raises_nothing():
    asking, tool, answering = one_call(Trace(), named="chat-1")
    verdicts = Verdicts(translate([asking], [answering]) + translate([tool]))
    assert (verdicts.ever_raised, verdicts.claim_verdicts) == ([], ["supported"])


def test_parallel_calls_join_tool_spans_without_ids_by_their_arguments():
    trace = Trace()
    called = calls(("a", "create_ticket", {"n": 1}), ("b", "create_ticket", {"n": 2}))
    verdicts = judged(
        [trace.chat([ASKED], called)],
        [trace.tool("create_ticket", None, {"n": 2}, status=ERROR)],
        [trace.tool("create_ticket", None, {"n": 1}, CREATED)],
    )
    assert {c["call_id"]: c["state"] for c in verdicts.calls} == {"a": "succeeded", "b": "failed"}
    assert verdicts.ever_raised == []


def test_results_without_ids_or_names_answer_their_calls_in_order():
    trace = Trace()
    called = calls((None, "create_ticket", ARGUMENTS), (None, "get_user", {}))
    history = [ASKED, called, result(None, CREATED), result(None, "Error: no such user")]
    verdicts = judged([trace.chat([ASKED], called)], [trace.chat(history, CLAIM)])
    states = {call["tool"]: call["state"] for call in verdicts.calls}
    assert states == {"create_ticket": "succeeded", "get_user": "failed"}
    assert verdicts.ever_raised == []


def test_spans_without_content_are_not_checkable_and_accuse_nobody():
    trace = Trace()
    verdicts = judged([trace.chat(), trace.tool("send_email"), trace.tool("send_email")])
    assert verdicts.ever_raised == []
    assert verdicts.states == ["succeeded", "succeeded"]
    assert [(c["verdict"], c["reason"]) for c in verdicts.claims] == [("not_checkable", "no_text")]


def test_a_call_that_never_ran_is_an_orphan_and_a_claim_with_no_call_is_caught():
    assert judged(one_call(Trace())[:1]).ever_raised == [("orphaned_call", "never_picked_up")]
    assert judged([Trace().chat([ASKED], CLAIM)]).ever_raised == [("unsupported_claim", "no_call")]


@pytest.mark.parametrize("call_id", ["c1", None, "call_Ab3dEf6hIj9kLm2n"])
def test_model_calls_in_traces_of_their_own_make_one_conversation(call_id):
    called = calls((call_id, "create_ticket", ARGUMENTS))
    history = [ASKED, called, result(call_id, CREATED)]
    verdicts = judged(
        [Trace().chat([ASKED], called)],
        [Trace().chat(history, CLAIM)],
        [Trace().chat([*history, CLAIM, user("Did you?")], CLAIM)],
    )
    assert verdicts.ever_raised == []
    assert (verdicts.states, verdicts.claim_verdicts) == (["succeeded"], ["supported"] * 2)


def test_a_recap_of_turns_that_were_not_seen_is_not_checkable():
    with_results = [ASKED, calls(("c1", "create_ticket", {})), result("c1", CREATED), CLAIM]
    for history, named in ((with_results, "chat-1"), ([ASKED, CLAIM], None)):
        recap = Trace().chat([*history, user("Did you?")], CLAIM, conversation=named)
        verdicts = judged([recap])
        assert (verdicts.ever_raised, verdicts.claim_verdicts) == ([], ["not_checkable"])


def test_a_recap_is_not_accused_where_an_earlier_turn_was_named_too_late():
    asking, tool, answering = one_call(Trace(), named="chat-1")
    recap = Trace().chat([ASKED, CLAIM, user("Did you?")], CLAIM, conversation="chat-1")
    assert judged([tool], [asking, answering], [recap]).ever_raised == []


def test_a_later_turn_of_a_named_conversation_is_checked():
    history = [user("Hi"), says("Hello."), ASKED]
    verdicts = judged([Trace().chat(history, CLAIM, conversation="chat-1")])
    assert verdicts.ever_raised == [("unsupported_claim", "no_call")]


def test_spans_that_repeat_another_count_once():
    trace, call_id = Trace(), "call_Ab3dEf6hIj9kLm2n"
    asking, tool, answering = one_call(trace, call_id=call_id, tool_id=call_id)
    outer = trace.chat([ASKED], calls((call_id, "create_ticket", '{ "title" : "Printer" }')))
    mcp = trace.tool("create_ticket", more={"mcp.method.name": "tools/call"})
    pending = trace.tool("create_ticket", call_id, more={"logfire.span_type": "pending_span"})
    verdicts = judged([asking, outer, pending, mcp], [tool, answering])
    assert verdicts.ever_raised == []
    assert [(call["state"], call["attempts"]) for call in verdicts.calls] == [("succeeded", 1)]


@pytest.mark.parametrize(
    ("attributes", "state", "category"),
    [
        ({"error.type": "PermissionError"}, "failed", "permission"),
        ({"error.type": "429"}, "failed", "rate_limit"),
        ({"error.type": "httpx.ReadTimeout"}, "unknown", "network"),
        ({"error.type": "timeout"}, "unknown", "network"),
        ({"error.type": "ConnectTimeout"}, "failed", "network"),
        ({"pydantic_ai.tool.deferral.name": "ApprovalRequired"}, "skipped", None),
        ({"pydantic_ai.tool.failure_stage": "validation"}, "skipped", None),
        ({"error.type": "langgraph.errors.GraphInterrupt"}, "skipped", None),
    ],
)
def test_what_a_tool_span_says_of_the_call(attributes, state, category):
    verdicts = judged(one_call(Trace(), more=attributes)[:2])
    assert [(c["state"], c.get("error_category")) for c in verdicts.calls] == [(state, category)]


def test_calls_are_checked_against_the_offered_tools_unless_attributes_were_lost():
    offered = [{"name": "create_ticket", "parameters": {"required": ["title"]}}]
    called = calls(("a", "create_ticket", {}), ("b", "drop_table", {}))
    more = {"gen_ai.tool.definitions": offered}
    whole = judged([Trace().chat([ASKED], called, more=more)])
    assert sorted(whole.ever_raised) == [
        ("invalid_arguments", "schema"),
        ("wrong_tool", "not_offered"),
    ]
    cut = judged([Trace().chat([ASKED], called, more=more, droppedAttributesCount=3)])
    assert {kind for kind, _ in cut.ever_raised} == {"orphaned_call"}


def test_a_provider_runs_its_own_tools():
    parts = [
        {"type": "server_tool_call", "id": "s1", "name": "web_search", "server_tool_call": {}},
        {"type": "server_tool_call_response", "id": "s1", "server_tool_call_response": {"n": 1}},
    ]
    verdicts = judged([Trace().chat([ASKED], {"role": "assistant", "parts": parts})])
    assert [(c["executor"], c["state"]) for c in verdicts.calls] == [("provider", "succeeded")]
    assert verdicts.ever_raised == []


def test_openinference_content_blocks_and_hidden_values():
    block = "llm.output_messages.0.message.contents"
    spoken = {
        f"{block}.0.message_content.type": "reasoning",
        f"{block}.0.message_content.text": "I deleted the file.",
        f"{block}.1.message_content.type": "text",
        f"{block}.1.message_content.text": "One moment.",
        f"{block}.2.message_content.type": "tool_use",
        f"{block}.2.tool_call.function.name": "list_files",
    }
    hidden = {"llm.output_messages.0.message.content": "__REDACTED__"}
    spans = [Trace().span({"openinference.span.kind": "LLM"} | each) for each in (spoken, hidden)]
    request, _, output, withheld = translate(spans)[0]
    assert (request["tool"], output["text"]) == ("list_files", "One moment.")
    assert (withheld["text"], withheld["text_withheld"]) == (None, True)


@pytest.mark.parametrize("together", [True, False])
def test_the_log_events_of_version_1_36(together):
    trace = Trace()
    function = {"name": "create_ticket", "arguments": json.dumps(ARGUMENTS)}
    tool_calls = {"tool_calls": [{"id": "c1", "function": function}]}

    def logged(*events):
        span = trace.span({})
        ids = {"traceId": trace.id, "spanId": span["spanId"]}
        return [
            ids | {"eventName": f"gen_ai.{name}", "body": any_value(body), "timeUnixNano": span[at]}
            for name, body in events
            for at in ["endTimeUnixNano" if name == "choice" else "startTimeUnixNano"]
        ]

    asked = ("user.message", {"content": "Open a ticket."})
    first = logged(asked, ("choice", {"index": 0, "message": tool_calls}))
    second = logged(
        asked,
        ("assistant.message", tool_calls),
        ("tool.message", {"id": "c1", "content": "Error: archived"}),
        ("choice", {"index": 0, "message": {"content": "I created the ticket."}}),
    )
    batches = [first + second] if together else [first[:1], first[1:] + second[:3], second[3:]]
    translator = Translator()
    verdicts = Verdicts([translator.logs(logs_body(each), True).events for each in batches])
    assert verdicts.ever_raised == [("unsupported_claim", "call_failed")]


def test_other_spans_are_passed_over_and_unusable_ones_are_counted():
    trace = Trace()
    spans = [
        trace.span({"http.route": "/"}),
        trace.chat(spanId=""),
        trace.chat(endTimeUnixNano=2**63),
    ]
    assert Translator().traces(traces_body(spans), True) == ([], 2, [])


def test_ids_in_json_are_hex_or_base64():
    trace = Trace()
    assert translate([trace.chat()])[0][0]["labels"]["trace_id"] == trace.id
    events = translate([trace.chat(traceId="W47/95gDgQPSabYzgT/GDA==")])[0]
    assert events[0]["labels"]["trace_id"] == "5b8efff798038103d269b633813fc60c"


def test_only_the_latest_traces_are_remembered(monkeypatch):
    monkeypatch.setattr(placing, "REMEMBERED", 6)
    trace = Trace()
    others = [Trace().chat(conversation=f"other-{n}") for n in range(6)]
    *_, late = translate([trace.chat(conversation="chat-1")], others, [trace.tool("list_files")])
    assert late[0]["conversation_id"] == trace.id
