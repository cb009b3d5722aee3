"""The last release's worker, from git, hands its topics to this one."""

import subprocess
import sys
from dataclasses import replace

from callproof_schemas import topics
from tests.support.commands import Service, environment
from tests.support.release import unpack_release
from tests.support.script import Script
from tests.support.topic_io import publish, read_topic
from tests.support.waiting import wait_for

AGENT = """
import callproof

turn = callproof.conversation("old").turn("Open a ticket.", id="turn-1")
turn.request("create_ticket", {"title": "Printer"}, call_id="1").dispatch()
assert callproof.flush(90)
"""


def test_it_finishes_open_calls_with_the_same_ids_and_rising_revisions(broker, tmp_path):
    released = {"PYTHONPATH": unpack_release(tmp_path)}
    kafka = replace(broker.fresh_topics(partitions=1), topic_prefix=f"{tmp_path.name}.")
    create = [sys.executable, "-m", "callproof_cli", "topics", "create", "--partitions", "1"]
    subprocess.run(create, env=environment(kafka, **released), cwd=tmp_path, check=True)

    with Service("worker", "--metrics-port", 0, kafka=kafka, env=released) as old:
        subprocess.run(
            [sys.executable, "-c", AGENT], env=environment(kafka, **released), check=True
        )
        [before] = wait_for(lambda: read_topic(kafka, topics.CALLS), "the request")
        assert old.stop() == 0
        assert "conversations, in" in old.output, "this was not the released worker"

    executor = Script("old")
    publish(kafka, [executor.start("1", tool="create_ticket"), executor.end("1", {"id": "T-1"})])
    with Service("worker", "--metrics-port", 0, kafka=kafka):
        wait_for(lambda: read_topic(kafka, topics.CALLS)[-1]["state"] == "succeeded", "the end")
    calls = read_topic(kafka, topics.CALLS)
    assert {call["id"] for call in calls} == {before["id"]}
    assert calls[-1]["revision"] > before["revision"]
    assert set(before["event_ids"]) < set(calls[-1]["event_ids"])
    assert read_topic(kafka, topics.TURNS)[-1]["request_id"] == "turn-1"
