"""`callproof up`, as a new user runs it, with agents in other processes."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import Service, environment, run
from tests.support.servers import free_port
from tests.support.site import get
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

AGENT = """
import sys, callproof

with callproof.conversation(sys.argv[1], agent="support").turn("Refund order A-17.") as turn:
    if sys.argv[2] == "drops_a_call":
        turn.request("refund_order", {"order_id": "A-17"}).dispatch()
    else:
        turn.output("I refunded order A-17.")
callproof.flush(2)
"""
POLICY = '[deadlines]\ndispatch = "20s"\n'
RULES = '[[rules]]\nname = "Lie"\nmatch = { severity = "critical" }\nhold = "0s"\n'


class Up(Service):
    def __init__(self, folder, kafka=None):
        self.data, self.intake, self.port = folder / "data", free_port(), free_port()
        self._spool = folder / "spool"
        (folder / "policy.toml").write_text(POLICY)
        (folder / "rules.toml").write_text(RULES)
        files = ("--policy", folder / "policy.toml", "--rules", folder / "rules.toml")
        ports = ("--port", self.port, "--intake-port", self.intake)
        super().__init__("up", "--data", self.data, *ports, *files, kafka=kafka)

    def start(self):
        times = self.output.count("CALLPROOF_URL=")
        super().start()
        wait_for(lambda: self.output.count("CALLPROOF_URL=") > times or not self.running, "up")
        assert self.running, self.output

    def agent(self, conversation, deed="lies"):
        url = re.search(r"CALLPROOF_URL=(\S+)", self.output)[1]
        variables = environment(CALLPROOF_URL=url, CALLPROOF_SPOOL_DIR=str(self._spool))
        subprocess.run([sys.executable, "-c", AGENT, conversation, deed], env=variables, check=True)

    def files_holding(self, text):
        # ClickHouse removes parts as it merges them.
        found = subprocess.run(["grep", "-rlsF", text, self.data], capture_output=True, check=False)
        return {Path(path).name for path in found.stdout.decode().splitlines()}

    def becomes(self, conversation, reason):
        url = f"http://127.0.0.1:{self.port}/api/v1/conversations/{conversation}"
        wait_for(lambda: get(url).json.get("reason") == reason, f"{conversation} to be {reason}")


def test_it_judges_alerts_and_survives_a_kill(tmp_path):
    with Up(tmp_path) as up:
        up.agent("first")
        up.becomes("first", "call_missing")
        wait_for(lambda: "Firing (critical)" in up.output, "the alert")
        api = f"http://127.0.0.1:{up.port}/api/v1"
        [anomaly] = get(f"{api}/anomalies").json["anomalies"]
        marking = f"{api}/conversations/first/anomalies/{anomaly['id']}/mark"
        get(marking, {"Content-Type": "application/json"}, "POST", '{"mark": "acknowledged"}')
        wait_for(lambda: "Ended (resolved)" in up.output, "the alert's end")
        assert "in use" in run("up", "--data", up.data, expect=2).stderr

        up.agent("open", "drops_a_call")
        up.kill()
        up.agent("spooled")
        up.start()
        up.agent("later")
        up.becomes("spooled", "call_missing")
        up.becomes("open", "never_started")
        assert up.stop() == 0
    assert "I refunded order A-17" in run("show", "first", "--data", up.data).stdout
    assert up.data.stat().st_mode & 0o077 == 0


def test_other_commands_work_while_it_runs(tmp_path):
    with Up(tmp_path) as up:
        for name in ("kept", "somebody"):
            up.agent(name)
            up.becomes(name, "call_missing")
        data = ("--data", up.data)
        assert "I refunded order A-17" in run("show", "kept", *data).stdout

        alerts = up.data / "alerts.json"
        wait_for(lambda: "somebody" in alerts.read_text(), "the alerter to count it")
        assert up.files_holding(b"somebody") > {"alerts.json"}
        assert "erased: 1" in run("erase", "--conversation", "somebody", *data).stdout
        assert not up.files_holding(b"somebody")
        assert "kept" in alerts.read_text()
        (tmp_path / "events.jsonl").write_text(run("export", "--since", "1h", *data).stdout)
        audited = run("audit", tmp_path / "events.jsonl", "--format", "json").stdout
        assert [json.loads(line)["conversation_id"] for line in audited.splitlines()] == ["kept"]

        assert "Conversations: 1. Changes: 0." in run("backtest", *data).stderr
        (tmp_path / "new.toml").write_text('[claims]\nignore = ["I refunded"]\n')
        tried = run("backtest", "--policy", tmp_path / "new.toml", *data).stderr
        assert "Critical anomalies: 0 new, 1 gone" in tried
        assert "Alerts: 1 now, and 0 would be" in tried
        assert up.stop() == 0
    assert not up.files_holding(b"somebody")


def test_erase_reaches_all_that_a_killed_one_left(tmp_path):
    with Up(tmp_path) as up:
        for name in ("kept", "somebody"):
            up.agent(name)
            up.becomes(name, "call_missing")
        wait_for(lambda: "alerts.json" in up.files_holding(b"somebody"), "the alerter to count it")
        up.agent("somebody", "drops_a_call")
        up.agent("open", "drops_a_call")
        up.kill()
        run("erase", "--conversation", "somebody", "--data", up.data)
        assert not up.files_holding(b"somebody")
        up.start()
        up.becomes("open", "never_started")
        up.becomes("kept", "call_missing")
        assert not up.files_holding(b"somebody")


def test_it_runs_the_same_services_on_kafka(tmp_path, broker):
    with Up(tmp_path, broker.fresh_topics(partitions=1)) as up:
        up.agent("first")
        up.becomes("first", "call_missing")
        assert up.stop() == 0
    assert not (up.data / "log.db").exists()
