import re

import pytest
from click.testing import CliRunner

from callproof_cli.main import main
from callproof_connectors.queries.outline import EVENTS_PER_PAGE
from callproof_formats.masking import Masker
from tests.support.clickhouse_http import PASSWORD, USER, ClickHouseHttp
from tests.support.commands import Service
from tests.support.site import HOSTILE, escaped, false_claim, get, judge_and_store, script
from tests.support.waiting import wait_for


@pytest.fixture
def show(clickhouse, chdb_settings):
    place = ("--clickhouse-folder", chdb_settings.clickhouse_folder)
    place += ("--clickhouse-database", clickhouse.database)
    return lambda *arguments: CliRunner().invoke(main, ["show", *arguments, *place])


def test_show_prints_each_stage_and_the_layer_that_broke(clickhouse, show):
    s = script("c1")
    s.call("1", "create_ticket", {"title": "Printer"}, {"id": "T-1"})
    check = {"name": "project", "passed": False, "expected": "WEB", "observed": "OPS"}
    s.verify("1", "failed", checks=[check])
    s.answer("I created the ticket.", asked="File a bug.")
    judge_and_store(clickhouse, s, then_seconds=60)
    output = " ".join(show("c1").output.split())
    expected = (
        "user File a bug.",
        'request requested create_ticket {"title": "Printer"}',
        "execution started",
        'execution succeeded create_ticket {"id": "T-1"}',
        "verification failed create_ticket; project: expected WEB, observed OPS",
        "verification_failed (mismatch). Layer: state. Owner: tool.",
        'claim unsupported "I created the ticket"',
        "Layer: answer. Owner: model.",
    )
    assert re.search(".*".join(map(re.escape, expected)), output), output


def test_show_finds_a_digested_id_by_its_original(clickhouse, show):
    original = "whatsapp:+14155550132"
    judge_and_store(clickhouse, false_claim(Masker.from_env(key="ours").identifier(original)))
    assert "unsupported" in show(original, "--digest-key", "ours").output
    assert show(original, "--digest-key", "theirs").exit_code == 1


def test_show_keeps_text_as_text_and_pages(clickhouse, show):
    s = false_claim(HOSTILE, text="[red]\x1b[2J:fire:")
    for _ in range(EVENTS_PER_PAGE):
        s.output("Anything else?")
    s.answer("I deleted the branch.")
    judge_and_store(clickhouse, s)
    first, second = show(HOSTILE).output, show(HOSTILE, "--page", "2").output
    assert HOSTILE in first
    assert "[red] [2J:fire:" in first
    assert "\x1b" not in first + second
    assert "Page 1 of 2" in first
    assert "I deleted the branch" in second
    assert "I deleted the branch" not in first
    assert "Pages with open anomalies: 1, 2" in first
    missing = show("nobody")
    assert (missing.exit_code, "no conversation" in missing.output) == (1, True)


def test_serve_needs_a_token_off_loopback():
    done = CliRunner().invoke(main, ["serve", "--host", "0.0.0.0", "--metrics-port", "0"])
    assert (done.exit_code, "--token" in done.output) == (2, True)


def test_serve_rides_out_an_outage_of_clickhouse(clickhouse, chdb_settings):
    judge_and_store(clickhouse, false_claim(HOSTILE))
    with ClickHouseHttp(chdb_settings.clickhouse_folder) as server:
        settings = {"URL": server.url, "USERNAME": USER, "PASSWORD": PASSWORD}
        settings["DATABASE"] = clickhouse.database
        env = {f"CALLPROOF_CLICKHOUSE_{name}": value for name, value in settings.items()}
        with Service("serve", "--port", 0, "--metrics-port", 0, env=env) as serve:
            url = wait_for(lambda: re.search(r"Serving on (\S+)", serve.output), "serve")[1]
            ready = "http://{}/readyz".format(re.search(r"health on (\S+)", serve.output)[1])
            wait_for(lambda: get(ready).status == 200, "readiness")
            server.down = True
            answer = get(f"{url}/api/v1/conversations/c1")
            assert (answer.status, "ClickHouse" in answer.json["error"]) == (503, True)
            assert get(url).status == 503
            wait_for(lambda: get(ready).status == 503, "the loss of readiness")
            server.down = False
            assert "I sent the email" in get(f"{url}/conversations/{escaped(HOSTILE)}").text
            assert serve.stop() == 0
