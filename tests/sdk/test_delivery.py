"""From an agent's process to a file or to real Kafka, through outages, forks and kills."""

import json
import shutil
import stat
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import pytest

import callproof
from callproof._core.delivery import pipeline
from callproof._core.delivery.spool import Spool
from callproof_schemas import topics
from callproof_streams.engine import Engine, latest
from tests.support import commands, servers
from tests.support.topic_io import read_messages, read_topic
from tests.support.waiting import wait_for

STORED_SEGMENT = Path(__file__).parents[1] / "stored" / "spool.v1.jsonl"

AGENT = """
import os, sys, callproof

def work(name):
    with callproof.conversation(name).turn("File a bug") as turn:
        callproof.execute("create_ticket", {"title": name}).succeed("T-1")
        turn.output("I created ticket T-1.")
"""
EVENTS_PER_TURN = 5


def work(name):
    with callproof.conversation(name).turn("File a bug") as turn:
        callproof.execute("create_ticket", {"title": name}).succeed("T-1")
        turn.output("I created ticket T-1.")


def start_agent(program, folder, kafka=None, **variables):
    return subprocess.Popen(
        [sys.executable, "-c", AGENT + program],
        env=commands.environment(kafka, CALLPROOF_SPOOL_DIR=str(folder / "spool"), **variables),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def run_agent(program, folder, kafka=None, **variables):
    """Returns its log."""
    with start_agent(program, folder, kafka, **variables) as agent:
        try:
            _, log = agent.communicate(timeout=120)
        finally:
            agent.kill()
    assert agent.returncode == 0, log
    return log


def on_kafka(kafka):
    events = [event for topic in topics.INPUTS for event in read_topic(kafka, topic)]
    return list({event["event_id"]: event for event in events}.values())


def segments(folder):
    return sorted(folder.glob("spool/*/*.jsonl"))


def in_files(*paths):
    lines = [line for path in paths for line in path.read_bytes().split(b"\n")[:-1]]
    return [event for event in map(json.loads, lines) if "type" in event]


def anomalies(events):
    engine = Engine()
    for event in events:
        engine.add(event, 0)
    return [each for each in latest(engine.settle(0)) if each["type"] == "anomalies"]


def test_a_file_is_written_at_exit_and_can_be_audited(tmp_path):
    file = tmp_path / "events.jsonl"
    lie = 'callproof.conversation("b").turn().output("I deleted the file.")'
    run_agent(f'work("a")\n{lie}', tmp_path, CALLPROOF_FILE=str(file))
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    [found] = map(json.loads, commands.run("audit", file, "--format", "json").stdout.splitlines())
    assert (found["conversation_id"], found["kind"]) == ("b", "unsupported_claim")


def test_every_spooled_event_arrives_after_an_outage_and_a_kill(java, tmp_path, configure):
    with servers.Kafka() as cluster:
        kafka = cluster.fresh_topics()
        program = """
work("before"); print(callproof.flush(90), flush=True); input()
for number in range(200): work(f"during-{number}")
input()
"""
        with start_agent(program, tmp_path, kafka) as agent:
            try:
                assert agent.stdout.readline() == "True\n"
                cluster.nodes[0].kill()
                print(file=agent.stdin, flush=True)
                wait_for(lambda: len(in_files(*segments(tmp_path))) == 1000, "the spool")
            finally:
                agent.kill()
        with segments(tmp_path)[-1].open("ab") as torn:
            torn.write(b'{"type":"model-out')
        configure(kafka=kafka)
        work("restarted")
        cluster.start()
        wait_for(lambda: callproof.flush(1) and not segments(tmp_path), "the spool to empty")
        events = on_kafka(kafka)
    assert len(events) == 202 * EVENTS_PER_TURN
    assert anomalies(events) == []


def test_forks_and_their_parent_all_deliver(kafka, tmp_path):
    program = """
import multiprocessing
with callproof.conversation("shared").turn("Go") as turn:
    turn.output("One.")
    if not os.fork():
        turn.output("Two.")
        sys.exit()
    child = multiprocessing.get_context("fork").Process(target=work, args=["child"])
    child.start(); child.join()
    assert child.exitcode == 0 == os.wait()[1]
"""
    run_agent(program, tmp_path, kafka, CALLPROOF_EXIT_TIMEOUT="60")
    events = on_kafka(kafka)
    assert len(events) == 4 + EVENTS_PER_TURN
    assert len({event["producer_id"] for event in events}) == 3
    assert anomalies(events) == []
    assert not segments(tmp_path)


def test_events_wait_for_the_schema_registry(kafka, registry, configure, tmp_path, caplog):
    configure(kafka=replace(kafka, registry_url=f"http://127.0.0.1:{servers.free_port()}"))
    work("a")
    wait_for(lambda: "schema registry failed" in caplog.text, "the warning")
    assert not callproof.flush(0.05)
    configure(kafka=(kafka := replace(kafka, registry_url=registry.url)))
    wait_for(lambda: not segments(tmp_path), "the spool to empty")
    assert len(on_kafka(kafka)) == EVENTS_PER_TURN
    assert read_messages(kafka, topics.MODEL_OUTPUT)[0].value().startswith(b"\0")


def test_a_wrong_password_is_named_and_loses_nothing(broker, kafka, configure, tmp_path, caplog):
    secure = replace(broker.secure_settings, topic_prefix=kafka.topic_prefix)
    configure(kafka=replace(secure, sasl_password="wrong-password"))
    work("a")
    wait_for(lambda: "refused the login" in caplog.text, "the warning")
    assert "wrong-password" not in caplog.text
    configure(kafka=secure)
    wait_for(lambda: not segments(tmp_path), "the spool to empty")
    assert len(on_kafka(kafka)) == EVENTS_PER_TURN


def test_a_spool_that_cannot_be_written_still_lets_events_through(kafka, configure, tmp_path):
    (tmp_path / "file").touch()
    configure(kafka=kafka, spool_dir=tmp_path / "file")
    work("a")
    assert callproof.flush(90)
    assert len(on_kafka(kafka)) == EVENTS_PER_TURN


def test_an_event_that_fits_no_schema_holds_up_no_other(kafka, configure):
    configure(kafka=kafka)
    callproof.conversation("a").turn().output("Hello.", finish="finished")
    work("a")
    assert not callproof.flush(90)
    assert callproof.dropped_events() == 1
    assert [each["kind"] for each in anomalies(on_kafka(kafka))] == ["telemetry_gap"]


def test_a_full_spool_drops_counts_and_shows_a_gap(nowhere, configure, tmp_path):
    configure(kafka=nowhere, spool_max_mb=0.05, exit_timeout=0.1)
    turn = callproof.conversation("a").turn()
    for number in range(100):
        turn.output(f"Line {number}. " * 100)
        callproof.flush(0.005)

    def all_are_accounted_for():
        has_text = [bool(event.get("text")) for event in in_files(*segments(tmp_path))]
        return sum(has_text) + callproof.dropped_events() == 100 and not has_text[-1]

    wait_for(all_are_accounted_for, "the writer, and its marker after the last loss")
    files = segments(tmp_path)
    assert sum(file.stat().st_size for file in files) <= 0.05 * 2**20
    assert {stat.S_IMODE(each.stat().st_mode) for each in (*files, files[0].parent)} == {
        0o600,
        0o700,
    }
    assert {each["kind"] for each in anomalies(in_files(*files))} == {"telemetry_gap"}


def test_a_stalled_writer_is_waited_for_only_once(configure, tmp_path, monkeypatch):
    released, prepare = threading.Event(), pipeline.prepare
    monkeypatch.setattr(pipeline, "prepare", lambda *given: released.wait() and prepare(*given))
    monkeypatch.setattr(pipeline, "MAX_QUEUE_BYTES", 10_000)
    configure(file=(file := tmp_path / "events.jsonl"))
    for number in range(20):
        work(str(number))
    released.set()
    assert not callproof.flush(90)
    events = in_files(file)
    kept = [event["conversation_id"] for event in events if event.get("turn_ended")]
    gaps = [
        each["conversation_id"] for each in anomalies(events) if each["kind"] == "telemetry_gap"
    ]
    assert gaps
    assert set(kept + gaps) == {str(number) for number in range(20)}
    assert len(events) - len(gaps) + callproof.dropped_events() == 20 * EVENTS_PER_TURN


def test_processes_that_share_a_spool_never_take_the_same_segment(tmp_path):
    one, other = Spool(tmp_path, 10**6), Spool(tmp_path, 10**6)
    one.append(b"1\n")
    assert other.take() is None
    assert one.take().lines == [b"1"]
    assert other.take() is None
    one.let_go()
    other.remove(other.take())
    assert not one.unsent()


def test_a_stored_segment_is_still_sent(kafka, configure, tmp_path):
    configure(kafka=kafka)
    work("new")
    assert callproof.flush(90)
    [folder] = (tmp_path / "spool").iterdir()
    Path(shutil.copy(STORED_SEGMENT, tmp_path)).rename(folder / "0.v1.jsonl")
    wait_for(lambda: not segments(tmp_path), "the spool to empty")
    stored = {event["event_id"] for event in in_files(STORED_SEGMENT)}
    assert len(stored) == EVENTS_PER_TURN
    assert stored < {event["event_id"] for event in on_kafka(kafka)}


def test_sampling_keeps_or_drops_whole_conversations(configure, tmp_path):
    configure(file=(file := tmp_path / "events.jsonl"), sample_rate=0.5)
    for number in range(40):
        work(f"conversation-{number}")
    assert callproof.flush(90)
    kept = {event["conversation_id"] for event in in_files(file)}
    assert 10 < len(kept) < 30
    assert len(in_files(file)) == len(kept) * EVENTS_PER_TURN


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"masking": "none"}, "masking must be one of"),
        ({"sample_rate": 2}, "sample_rate must be from 0 to 1"),
        ({"spool_max_mb": "big"}, "spool_max_mb must be a number"),
        ({"file": "/"}, "cannot write /"),
        ({"policy": "missing.toml"}, "missing.toml"),
    ],
)
def test_a_wrong_setting_is_refused(configure, options, message):
    with pytest.raises(ValueError, match=message):
        configure(**options)


def test_a_wrong_variable_is_logged_and_the_agent_runs(configure, monkeypatch, caplog):
    monkeypatch.setenv("CALLPROOF_MASKING", "none")
    work("a")
    assert "masking must be one of" in caplog.text
