"""The last release's worker, from git, hands its topics to this one."""

import subprocess
import sys
from pathlib import Path

from callproof_schemas import topics
from tests.support.commands import Service, environment
from tests.support.required import require
from tests.support.script import Script
from tests.support.topic_io import publish, read_topic
from tests.support.waiting import wait_for

ROOT = Path(__file__).parents[2]
RELEASE = "f688503115f736ea638d8866322787e8386c7b41"
PACKAGES = ("cli", "connectors", "schemas", "sdk", "streams")
AGENT = """
import callproof

turn = callproof.conversation("old").turn("Open a ticket.", id="turn-1")
turn.request("create_ticket", {"title": "Printer"}, call_id="1").dispatch()
assert callproof.flush(90)
"""


def test_it_finishes_open_calls_with_the_same_ids_and_rising_revisions(broker, tmp_path):
    archive = subprocess.run(["git", "archive", RELEASE, *PACKAGES], cwd=ROOT, capture_output=True)
    require(archive.stdout, "needs the last release in git's history")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=tmp_path, check=True)
    released = {"PYTHONPATH": ":".join(str(tmp_path / each) for each in PACKAGES)}
    kafka = broker.fresh_topics(partitions=1)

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
