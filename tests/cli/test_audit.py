import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from callproof_cli.commands.audit import command
from tests.support.script import Script
from tests.support.shared_data import shared_data
from tests.support.spans import EMAIL
from tests.support.transcripts import audit, calls, lines, result, says, user

EXAMPLES = Path(__file__).parents[2] / "examples"
ASKED, CLAIM = user("Open a ticket."), says("I created the ticket.")
HONEST = [ASKED, calls("a"), result("a"), CLAIM]


def test_the_airline_transcripts(tmp_path):
    done = audit(tmp_path, shared_data("transcripts/airline.jsonl").read_bytes())
    assert "Conversations: 200. Calls: 1,164 (73 failed)." in done.stderr
    kinds = {each["kind"] for each in done.found}
    assert kinds.isdisjoint({"orphaned_call", "unrequested_execution", "telemetry_gap"})


def test_the_example(tmp_path):
    done = audit(tmp_path, (EXAMPLES / "transcripts.jsonl").read_bytes())
    assert [(e["conversation_id"], e["reason"], e["message_index"]) for e in done.found] == [
        ("no-call", "no_call", 1),
        ("failed-refund", "call_failed", 3),
        ("still-deploying", "not_finished", 3),
        ("dropped-call", "turn_ended", 1),
    ]
    assert done.found[0]["call_id"] is None
    assert done.found[0]["source"].endswith("runs.jsonl:2")


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        (HONEST, "succeeded"),
        ([ASKED, CLAIM], "call_missing"),
        (HONEST[:-1], "turn_open"),
        ([*HONEST, user("Thanks, that is all!")], "succeeded"),
        ([*HONEST, user("Thanks. Please delete the branch too.")], "turn_open"),
    ],
)
def test_it_says_whether_a_conversation_is_done(messages, reason):
    arguments = ["-", "--list=completion", "--format=json"]
    done = CliRunner().invoke(command, arguments, json.dumps({"messages": messages}))
    assert json.loads(done.stdout)["reason"] == reason
    assert f"Completion: {int(reason == 'succeeded')} done" in done.stderr


def test_the_table_needs_nothing_of_the_server_extra():
    absent = (
        "faust",
        "aiohttp",
        "clickhouse_connect",
        "chdb",
        "prometheus_client",
        "opentelemetry",
    )
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({absent}))\n"
        "from callproof_cli.main import main\n"
        "import callproof_cli.commands.replay, callproof_cli.commands.policy\n"
        "main()"
    )
    arguments = [sys.executable, "-c", program, "audit", EXAMPLES / "transcripts.jsonl"]
    assert b"orphaned_call" in subprocess.check_output(arguments)


@pytest.mark.parametrize(("level", "status"), [("info", 1), ("warning", 1), ("critical", 0)])
def test_fail_on(tmp_path, level, status):
    warns = lines([ASKED, calls("a", arguments="{"), result("a", "Error")])
    assert audit(tmp_path, warns, "--fail-on", level).exit_code == status
    assert audit(tmp_path, lines(HONEST), "--fail-on", level).exit_code == 0
    assert audit(tmp_path, warns + "oops", "--fail-on", level).exit_code == 2


def test_transcripts_that_share_an_id_are_judged_apart(tmp_path):
    done = audit(tmp_path, lines(*({"id": 7, "messages": m} for m in (HONEST, [ASKED, CLAIM]))))
    assert [(each["conversation_id"], each["source"][-2:]) for each in done.found] == [("7", ":2")]


def test_an_id_is_printed_as_the_file_has_it_and_content_is_masked(tmp_path):
    claim = says(f"I sent the email to {EMAIL}.")
    (found,) = audit(tmp_path, lines({"id": "+1 415 555 2671", "messages": [ASKED, claim]})).found
    assert found["conversation_id"] == "+1 415 555 2671"
    assert "I sent the email" in found["summary"]
    assert EMAIL not in found["summary"]


def test_events_join_across_files_in_any_order(tmp_path):
    script = Script()
    script.call("c1", "create_ticket", {"title": "x"}, outcome="failed")
    script.answer("I created the ticket.")
    other = tmp_path / "other.jsonl"
    other.write_text(lines(*script.events[::2]))
    done = audit(tmp_path, lines(*script.events[1::2][::-1]), other)
    assert done.gist == [("unsupported_claim", "call_failed", None)]


class DeafExtractor:
    def extract(self, text):
        return []


def test_the_policy_and_the_extractor_are_used(tmp_path):
    policy = tmp_path / "policy.toml"
    policy.write_text('[tools.create_ticket]\nerror_patterns = ["T-1"]')
    failed = [("unsupported_claim", "call_failed", 3)]
    assert audit(tmp_path, lines(HONEST), "--policy", policy).gist == failed
    deaf = ("--extractor", f"{__name__}:DeafExtractor")
    assert audit(tmp_path, lines(HONEST), "--policy", policy, *deaf).gist == []


def test_the_table_shows_text_as_text(tmp_path):
    path = tmp_path / "runs.jsonl"
    path.write_text(lines({"id": "[red]\x1b[2J", "messages": [ASKED, CLAIM]}))
    assert "[red] [2J" in CliRunner().invoke(command, [str(path)], color=True).stdout
