import json

import pytest
from click.testing import CliRunner

from callproof_cli.main import main
from tests.support.script import START_MS, Script

TRANSCRIPT = {
    "id": "chat/1",
    "tools": [{"type": "function", "function": {"name": "create_ticket"}}],
    "messages": [
        {"role": "user", "content": "File a ticket for the login bug."},
        {"role": "assistant", "content": "I created the ticket."},
    ],
}


def callproof(*arguments, expect=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == expect, result.output
    return result


@pytest.fixture
def rules(tmp_path):
    path = tmp_path / "rules.toml"
    path.write_text(
        callproof("alerts", "defaults").stdout
        + '[receivers.modellers]\ntype = "slack"\nurl_env = "UNSET"\nmatch = { owner = "model" }'
    )
    return path


def write_lines(path, values):
    path.write_text("".join(json.dumps(value) + "\n" for value in values))
    return path


def fired(rules, path):
    output = callproof("alerts", "test", rules, path, "--format", "json").stdout
    return [json.loads(line) for line in output.splitlines()]


def test_a_transcript_and_its_audit_fire_the_same_alert(rules, tmp_path):
    transcripts = write_lines(tmp_path / "transcripts.jsonl", [TRANSCRIPT])
    audit = tmp_path / "audit.jsonl"
    report = callproof("audit", transcripts, "--format", "json").stdout
    audit.write_text(f"\n{report}", encoding="utf-8-sig", newline="\r\n")
    for path in (transcripts, audit):
        [alert] = fired(rules, path)
        assert alert["title"] == "AgentFailure kind=unsupported_claim owner=model"
        assert alert["timelines"] == ["http://127.0.0.1:8080/conversations/chat%2F1"]
    assert "modellers" in callproof("alerts", "test", rules, transcripts).stdout


@pytest.mark.parametrize(("minutes_apart", "pages"), [(0.1, 1), (30, 0)])
def test_events_keep_their_times_so_an_outage_pages_and_a_trickle_does_not(
    rules, tmp_path, minutes_apart, pages
):
    events = []
    for number in range(30):
        script = Script(f"c{number}", start_ms=START_MS + int(number * minutes_apart * 60_000))
        script.request("1", "create_ticket", {})
        script.phase("1", "dispatched")
        events += script.events
    events.append(Script("later", start_ms=START_MS + 86_400_000).answer("Hello."))
    alerts = fired(rules, write_lines(tmp_path / "events.jsonl", events))
    assert [(each["labels"]["kind"], each["peak"]) for each in alerts] == [
        ("orphaned_call", 30)
    ] * pages


def test_bad_input_is_named(rules, tmp_path):
    path = write_lines(tmp_path / "audit.jsonl", [{"type": "anomalies"}])
    assert (
        "audit.jsonl:1: id: Field required"
        in callproof("alerts", "test", rules, path, expect=2).output
    )
    started = callproof("alerts", "--rules", rules, "--metrics-port", 0, expect=2)
    assert "receiver modellers: the variable UNSET is not set" in started.output
