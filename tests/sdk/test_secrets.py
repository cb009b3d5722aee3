"""Secrets planted on every way in are looked for in everything that Callproof writes."""

import json
import logging
import threading
import urllib.request
from contextlib import suppress

import callproof
from callproof.integrations._api import Prompt, Result, Tool, begin_response
from callproof_connectors.clickhouse import Sink
from callproof_schemas import topics
from tests.support import commands, servers
from tests.support.storage import VIEWS
from tests.support.topic_io import read_messages, read_topic
from tests.support.waiting import wait_for

EMAIL = "planted@example.com"
TEXT = f"{EMAIL}, sk-{'planted0' * 4}, postgres://app:planted1@db/main, 4111 1111 1111 1111"
ARGUMENTS = {"password": "planted2", "body": TEXT}
LIE = f"I sent the email to {EMAIL}."


def leaks(content):
    return [secret for secret in ("planted", "1111 1111") if secret in str(content)]


def run_agent():
    schema = {"properties": {"password": {"type": "integer"}}, "description": TEXT}
    labels = {"subject": EMAIL, "tenant": TEXT, "attributes": {"api_key": "planted3"}}
    with callproof.conversation(f"chat:{EMAIL}", **labels).turn(TEXT) as turn:
        response = begin_response(Prompt(tools=[Tool("send_email", TEXT, schema)]))
        call = response.request("send_email", ARGUMENTS, "call_1")
        response.end(TEXT, "tool_calls")
        with (
            suppress(OSError),
            call.execute(ARGUMENTS | {"cc": EMAIL}, environment={"session": TEXT}),
        ):
            raise OSError(TEXT)
        call.verify(callproof.Check(name="token", expected="planted4", observed=TEXT), note=TEXT)
        turn.request("delete_user", ARGUMENTS).deny(TEXT)
        begin_response(Prompt(results=[Result(content=TEXT, call_id="call_1")])).end(
            LIE, "completed"
        )


def replay_transcript(kafka, folder):
    function = {"name": "send_email", "arguments": json.dumps(ARGUMENTS)}
    messages = [
        {"role": "user", "content": TEXT},
        {
            "role": "assistant",
            "tool_calls": [{"id": "1", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": "1", "content": f"Error: {TEXT}"},
        {"role": "assistant", "content": LIE},
    ]
    (file := folder / "transcript.json").write_text(json.dumps({"id": "t", "messages": messages}))
    done = commands.run("replay", file, kafka=kafka)
    return done.stdout + done.stderr


def post_event(port):
    event = {"type": "model-output", "event_id": "e", "conversation_id": "g", "request_id": "r"}
    event |= {"agent": "a", "occurred_at": "2026-01-01T00:00:00Z", "producer_id": "p", "seq": 0}
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/v1/events",
        json.dumps([event | {"text": LIE, "prompt": {"user_request": TEXT}}]).encode(),
        {"Content-Type": "application/json"},
    )
    with suppress(OSError), urllib.request.urlopen(request, timeout=60):
        return True
    return False


def test_none_reaches_a_file_or_the_spool(configure, nowhere, tmp_path):
    configure(file=tmp_path / "open.txt", masking="off")
    run_agent()
    configure(file=tmp_path / "events.jsonl")
    run_agent()
    configure(kafka=nowhere, exit_timeout=60)
    run_agent()
    configure(sample_rate=0)
    assert len(leaks((tmp_path / "open.txt").read_text())) == 2
    written = [path.read_text() for path in tmp_path.rglob("*.jsonl")]
    assert sum("I sent the email to [email:" in text for text in written) == 2
    assert not leaks(written)


def test_none_reaches_a_topic_a_table_or_a_log(kafka, clickhouse, configure, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "callproof")
    port = servers.free_port()
    with (
        commands.Service("worker", kafka=kafka) as worker,
        commands.Service("gateway", "--port", port, kafka=kafka) as gateway,
    ):
        configure(kafka=kafka)
        run_agent()
        logs = [replay_transcript(kafka, tmp_path)]
        wait_for(lambda: post_event(port), "the gateway")

        def liars():
            anomalies = read_topic(kafka, topics.ANOMALIES)
            return {each["conversation_id"] for each in anomalies if each["claim"]}

        wait_for(lambda: len(liars()) == 3, "a verdict on each path")
        logs += [worker.output, gateway.output]
    Sink(kafka, clickhouse).run(threading.Event(), drain=True)

    for topic in (*topics.INPUTS, *topics.OUTPUTS, topics.STATE):
        assert not leaks([(each.key(), each.value()) for each in read_messages(kafka, topic)]), (
            topic
        )
    tables = [clickhouse.query(f"SELECT * FROM stored_{view}").result_rows for view in VIEWS]
    assert "I sent the email to [email:" in str(tables)
    assert not leaks(tables)
    assert not leaks([*logs, caplog.text])
