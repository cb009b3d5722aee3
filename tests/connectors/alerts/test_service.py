"""`callproof alerts` as a process, between real Kafka and the real Alertmanager."""

import time
from pathlib import Path

import msgspec
import pytest

from callproof_connectors.alerts import state as state_file
from callproof_connectors.alerts.evaluator import Evaluator
from callproof_connectors.alerts.rules import Receiver, Rules
from callproof_schemas.codec import Codec
from tests.support.alerting import (
    MINUTE,
    START_MS,
    WEBHOOK_SECRET,
    Alertmanager,
    Inbox,
    anomaly,
    resolved,
)
from tests.support.commands import Service
from tests.support.topic_io import Publisher, publish
from tests.support.waiting import wait_for

SAMPLE = Path(__file__).parents[2] / "stored" / "alerts-state-v1.json"

RULES = """
[[rules]]
name = "Orphans"
match = {{ severity = "critical" }}
group_by = ["kind", "tool"]

[receivers.pager]
type = "alertmanager"
url = "{pager}"
repeat = "1s"
min_firing = "1s"

[receivers.hook]
type = "webhook"
url_env = "HOOK_URL"
secret_env = "HOOK_SECRET"
"""


def test_500_orphans_are_one_alert_through_restarts_and_resolve(kafka, tmp_path):
    rules, state = tmp_path / "rules.toml", tmp_path / "state.json"
    now_ms = int(time.time() * 1000)
    orphans = [anomaly(number, now_ms) for number in range(500)]
    replayed = anomaly("old", now_ms - 120 * MINUTE, kind="masked_error")
    with Inbox() as paged, Inbox() as hook, Alertmanager(tmp_path, paged) as manager:
        rules.write_text(RULES.format(pager=manager.url))
        arguments = ("alerts", "--rules", rules, "--state", state, "--metrics-port", 0)
        variables = {"HOOK_URL": hook.url, "HOOK_SECRET": WEBHOOK_SECRET}
        manager.kill()
        hook.answer = lambda _: 503
        publish(kafka, [replayed, *orphans[:250]])
        with Service(*arguments, kafka=kafka, env=variables) as alerter:
            # Killed with a page that nobody has taken, and more input comes meanwhile.
            wait_for(lambda: hook.requests, "a failed delivery")
            alerter.kill()
            publish(kafka, orphans[200:])
            manager.start()
            hook.answer = lambda _: 200
            alerter.start()

            def all_counted():
                found = manager.alerts()
                return found and "500 in the window" in found[0]["annotations"]["description"]

            wait_for(all_counted, "an alert for all 500")
            wait_for(lambda: paged.taken, "the page")
            [before] = manager.alerts()
            assert before["labels"]["tool"] == "create_ticket"

            manager.kill()
            manager.start()
            [after] = wait_for(manager.alerts, "the alert to be refreshed")
            assert (after["fingerprint"], after["startsAt"]) == (
                before["fingerprint"],
                before["startsAt"],
            )

            wait_for(lambda: len(paged.taken) > 1, "the restarted Alertmanager to notify")
            publish(kafka, map(resolved, orphans))
            wait_for(lambda: paged.statuses[-1] == hook.statuses[-1] == "resolved", "the resolve")
            assert manager.alerts() == []
            assert hook.statuses == ["firing", "resolved"]
            assert (hook.taken[1]["ending"], hook.taken[1]["peak"]) == ("resolved", 500)
            assert len({each["fingerprint"] for n in paged.taken for each in n["alerts"]}) == 1
            assert alerter.stop() == 0
            assert "late=true" in alerter.output
            assert "secret-path" not in alerter.output + state.read_text()


def test_a_long_outage_loses_no_page_and_a_silence_needs_no_restart(kafka, tmp_path):
    rules, state = tmp_path / "rules.toml", tmp_path / "state.json"
    rule = '[[rules]]\nname = "Any"\n'
    rules.write_text(rule)
    arguments = ("alerts", "--rules", rules, "--state", state, "--metrics-port", 0)
    first_start_ms = int(time.time() * 1000) - 300 * MINUTE
    state_file.save(state, state_file.State(state_file.VERSION, first_start_ms))
    publisher = Publisher(kafka)
    for name, minutes in (("before", -60), ("during", 60)):
        at_ms = first_start_ms + minutes * MINUTE
        value = Codec().encode(anomaly(name, at_ms))
        publisher.send_bytes("anomalies", name, value, partition=0, timestamp=at_ms)
    publisher.flush()
    with Inbox() as hook:
        variables = {"CALLPROOF_WEBHOOK_URL": hook.url, "CALLPROOF_WEBHOOK_SECRET": WEBHOOK_SECRET}
        with Service(*arguments, kafka=kafka, env=variables):
            wait_for(lambda: hook.taken, "the alert")
            edited = tmp_path / "edited.toml"
            edited.write_text(rule + "[[silences]]\nuntil = 2099-01-01T00:00:00Z")
            edited.replace(rules)
            wait_for(lambda: len(hook.taken) == 2, "the silence")
            edited.write_text(rule + "[[silences]]\nuntil = 2020-01-01T00:00:00Z")
            edited.replace(rules)
            wait_for(lambda: len(hook.taken) == 3, "the alert to come back")
    assert [body["ending"] for body in hook.taken] == [None, "silenced", None]
    assert (hook.taken[2]["count"], hook.taken[2]["labels"]["severity"]) == (1, "critical")
    assert hook.taken[2]["timelines"][0].endswith("/conversation-during")


def test_the_first_state_format_opens_whole():
    state = state_file.decode(SAMPLE.read_bytes())
    [stored] = state.memory.firing
    [alert] = Evaluator(Rules(), state.memory).advance(START_MS + 5 * MINUTE)
    assert msgspec.structs.replace(alert, told=[], told_ms=0) == stored
    assert (alert.count, alert.rate) == (10, "10 of 12 calls (83%)")
    receiver = Receiver(type="alertmanager", url="http://127.0.0.1:1")
    [notice] = state.outboxes["pager"].due(receiver, START_MS + 5 * MINUTE)
    assert (notice.status, notice.alert) == ("firing", stored)
    assert state.read_to_ms == {"anomalies/0": START_MS}


@pytest.mark.parametrize(
    ("content", "complaint"), [('{"version": 2}', "version is 2"), ('{"vers', "truncated")]
)
def test_a_state_that_cannot_be_read_is_left_alone(tmp_path, content, complaint):
    path = tmp_path / "state.json"
    path.write_text(content)
    with pytest.raises(state_file.StateError, match=complaint), state_file.opened(path, 0):
        pass
    assert path.read_text() == content


def test_two_alerters_cannot_share_a_state(tmp_path):
    path = tmp_path / "state.json"
    refused = pytest.raises(state_file.StateError, match="in use")
    with state_file.opened(path, 0), refused, state_file.opened(path, 0):
        pass
