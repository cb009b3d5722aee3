"""Contexts: another process, a sub-agent, a job that ends later."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import callproof
from callproof_streams.engine import Engine, latest
from tests.support.commands import environment

STORED_CONTEXT = Path(__file__).parents[1] / "stored" / "context.v1.txt"

WORKER = """
import sys, callproof

@callproof.tool
def export_report(month):
    print(callproof.current_execution().accept("job-9"))

with callproof.resume(sys.argv[1]):
    export_report("May")
"""


@pytest.mark.parametrize("key", ["", "another key"])
def test_a_call_runs_in_one_process_and_is_completed_from_another(evidence, tmp_path, key):
    file = tmp_path / "events.jsonl"
    with callproof.conversation("c", tenant="acme").turn("Export May") as turn:
        context = turn.request("export_report", {"month": "May"}).dispatch()
    accepted = subprocess.check_output(
        [sys.executable, "-c", WORKER, context],
        env=environment(CALLPROOF_FILE=str(file), CALLPROOF_DIGEST_KEY=key),
        text=True,
    )
    callproof.complete(accepted, {"rows": 12}, checks=True)

    theirs = [json.loads(line) for line in file.read_text().splitlines()]
    assert [event["type"] for event in theirs] == ["execution-start", "execution-end"]
    assert theirs[0]["labels"] == {"tenant": "acme"}
    engine = Engine()
    for event in evidence.events + theirs:
        engine.add(event, 0)
    call, *others = sorted(latest(engine.settle(0)), key=lambda each: each["type"], reverse=True)
    assert [each["reason"] for each in others] == ["keys_differ"] * bool(key)
    assert (call["state"], call["attempts"], call["operation_id"]) == ("verified", 1, "job-9")


def test_an_operation_that_fails_later(evidence):
    with callproof.conversation().turn("Export"), callproof.execute("export_report") as execution:
        context = execution.accept("job-9")
    evidence.assert_called("export_report", state="accepted")
    callproof.complete(context, error="Disk full")
    evidence.assert_called("export_report", state="failed", times=1)


@pytest.mark.parametrize("by_context", [True, False])
def test_a_sub_agent_supports_the_claim_and_orphans_nothing(evidence, by_context):
    with callproof.conversation(agent="lead").turn("File it") as turn:
        waiting = turn.request("search", {})
        with (
            callproof.resume(turn.context(), agent="clerk")
            if by_context
            else turn.subagent("clerk")
        ):
            callproof.execute("create_ticket", {"title": "a"}).succeed("T-1")
        evidence.assert_clean(severity="info")
        waiting.execute().succeed([])
        turn.output("I created ticket T-1.")
    assert [call["agent"] for call in evidence.calls] == ["lead", "clerk"]
    assert [claim["verdict"] for claim in evidence.claims] == ["supported"]


@pytest.mark.parametrize("context", [None, "", "cp1.!!", "cp1.e30=", "cp9.e30="])
def test_a_bad_context_is_logged_and_the_work_is_still_recorded(evidence, caplog, context):
    with callproof.resume(context):
        callproof.execute("search", {}).succeed([])
    callproof.complete(context)
    assert "cannot read a context" in caplog.text
    evidence.assert_called("search", times=1)


def test_a_stored_context_still_opens(evidence):
    callproof.complete(STORED_CONTEXT.read_text(), "done")
    [end] = evidence.events
    assert (end["conversation_id"], end["request_id"], end["call_id"]) == ("c-1", "r-1", "call_1")
    assert (end["detail"]["operation_id"], end["labels"]["tenant"]) == ("job-9", "acme")
