"""`tests/test_install.py` also runs the plain demo to its end."""

import json
import random
import re
import signal
import socket

import click
import pytest

from callproof_cli.demo.actors import Scene
from callproof_cli.demo.faulty import FAULTY
from callproof_cli.demo.report import report_scenes
from callproof_streams.engine.kinds import KINDS
from tests.support.commands import Service, run
from tests.support.shared_data import shared_data
from tests.support.site import false_claim, get, judge_and_store
from tests.support.waiting import wait_for


def test_each_kind_of_anomaly_has_a_scene():
    assert sorted(scene.fault for scene in FAULTY) == sorted(KINDS)


def test_it_finds_the_scripted_failures_serves_them_and_leaves_nothing(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as cluster:
        address = f"127.0.0.1:{cluster.getsockname()[1]}"
        env = {
            "TMPDIR": str(tmp_path),
            "CALLPROOF_BOOTSTRAP_SERVERS": address,
            "CALLPROOF_REGISTRY_URL": f"http://{address}",
            "CALLPROOF_CLICKHOUSE_URL": f"http://{address}",
            "CALLPROOF_SPOOL_DIR": str(tmp_path / "spool"),
            "CALLPROOF_SAMPLE_RATE": "0",
        }
        with Service("demo", "--serve", "--port", 0, env=env) as demo:
            wait_for(lambda: "Open http" in demo.output or not demo.running, "the report", 200)
            assert f"All {len(KINDS)} scripted failures were found" in demo.output
            url = re.search(r"Open (http://[\d.:]+)", demo.output)[1]
            assert get(f"{url}/api/v1/conversations/files-a-ticket").json["done"]
            wait_for(
                lambda: re.search(r"conversations/[a-z-]+\d+\?", get(url).text), "live traffic"
            )
            demo.process.send_signal(signal.SIGINT)
            assert demo.process.wait(90) == 0
        cluster.setblocking(False)
        with pytest.raises(BlockingIOError):
            cluster.accept()
    assert list(tmp_path.iterdir()) == []


def test_ctrl_c_in_mid_run_leaves_nothing(tmp_path):
    with Service("demo", env={"TMPDIR": str(tmp_path)}) as demo:
        wait_for(lambda: "Running" in demo.output, "the agents")
        demo.process.send_signal(signal.SIGINT)
        assert demo.process.wait(90) == 1
        assert "Traceback" not in demo.output
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "fault"), [("accused", None), ("accused", "orphaned_call"), ("absent", None)]
)
def test_it_fails_where_clickhouse_disagrees_with_a_script(clickhouse, name, fault):
    def script(model): ...

    script.__name__ = name
    judge_and_store(clickhouse, false_claim("accused"))
    with pytest.raises(click.ClickException, match=name):
        report_scenes(clickhouse, [Scene(script, "support", "", fault)], examples=[])


def test_it_runs_real_transcripts():
    done = run("demo", "--input", shared_data("transcripts/airline.jsonl"))
    assert "1,164 calls (73 failed)" in done.stdout


def test_input_larger_than_the_broker_loses_nothing_and_a_bad_line_is_named(tmp_path):
    # One conversation and one topic, so one partition gets it all: 6 MB that do not compress.
    letters = [chr(code) for code in range(0x4E00, 0x9FA0)]
    draw = random.Random(1).choices
    messages = []
    for number in range(500):
        call = {"id": str(number), "function": {"name": "read_page", "arguments": "{}"}}
        messages += [
            {"role": "assistant", "tool_calls": [call]},
            {
                "role": "tool",
                "tool_call_id": str(number),
                "content": "".join(draw(letters, k=4000)),
            },
        ]
    path = tmp_path / "large.jsonl"
    path.write_text(json.dumps({"id": "large", "messages": messages}) + "\n{broken\n")
    done = run("demo", "--input", path, expect=2)
    assert "500 calls (0 failed)" in done.stdout
    assert " 0 open anomalies" in done.stdout
    assert "large.jsonl:2" in done.stderr
