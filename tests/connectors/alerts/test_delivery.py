import json
import logging
import threading
from contextlib import closing, contextmanager

import openai
import pytest

from callproof_connectors.alerts import outbox as outbox_module
from callproof_connectors.alerts.delivery import Courier
from callproof_connectors.alerts.endpoints import endpoints_of
from callproof_connectors.alerts.evaluator import Evaluator
from callproof_connectors.alerts.outbox import Outbox
from callproof_connectors.alerts.rules import Receiver
from callproof_streams.monitoring import Monitor
from tests.support.alerting import (
    MINUTE,
    START_MS,
    WEBHOOK_SECRET,
    Alertmanager,
    Inbox,
    anomaly,
    rules_from,
)
from tests.support.servers import free_port
from tests.support.waiting import wait_for

HOSTILE = """<!channel> <@U1> @here <b onclick="x">'a' & \\ *b* {{ .X }}\n끝"""
BY_TOOL = '[[rules]]\nname = "R"\ngroup_by = ["tool", "attributes.team name"]\n'
WEBHOOK = Receiver(type="webhook", url="http://127.0.0.1:1", secret_env="SECRET")
ALERTMANAGER = Receiver(type="alertmanager", url="http://127.0.0.1:1")


def alerts_of(*records, at_ms=START_MS):
    evaluator = Evaluator(rules_from(BY_TOOL))
    for record in records:
        evaluator.add(record, START_MS)
    return evaluator.advance(at_ms)


def deliver_all(outbox, receiver, now_ms):
    notices = outbox.due(receiver, now_ms)
    for notice in notices:
        outbox.delivered(notice, now_ms)
    return [notice.status for notice in notices]


def test_a_receiver_that_was_down_hears_each_alert_fire_and_end_in_order():
    [first], [second] = alerts_of(anomaly(1)), alerts_of(anomaly(2), at_ms=START_MS + MINUTE)
    outbox = Outbox()
    outbox.update([first, first.ended(START_MS + 1, "resolved"), second], WEBHOOK)
    heard = [deliver_all(outbox, WEBHOOK, START_MS + 2 * MINUTE) for _ in range(4)]
    assert heard == [["firing"], ["resolved"], ["firing"], []]
    assert deliver_all(outbox, WEBHOOK, START_MS + 242 * MINUTE) == ["firing"]


def test_alertmanager_is_refreshed_and_given_time_to_page_before_a_resolve():
    [alert] = alerts_of(anomaly(1))
    outbox = Outbox()
    outbox.update([alert.ended(START_MS, "resolved")], ALERTMANAGER)
    heard = [deliver_all(outbox, ALERTMANAGER, START_MS + s * 1000) for s in (0, 1, 15)]
    assert heard == [["firing"], [], ["firing"]]
    [resolve] = outbox.due(ALERTMANAGER, START_MS + MINUTE)
    outbox.failed(resolve, ALERTMANAGER, START_MS + MINUTE)
    heard = [deliver_all(outbox, ALERTMANAGER, START_MS + m * MINUTE) for m in (2, 3, 4)]
    assert heard == [["firing"], ["resolved"], []]


def test_a_full_outbox_drops_only_the_oldest_ended_alerts(monkeypatch):
    monkeypatch.setattr(outbox_module, "MAX_ENTRIES", 2)
    firing, old, new = alerts_of(*(anomaly(n, tool=str(n)) for n in range(3)))
    outbox = Outbox()
    assert outbox.update([firing, old.ended(1, "resolved"), new.ended(2, "resolved")], WEBHOOK) == 1
    assert list(outbox.entries) == [firing.id, new.id]


@pytest.fixture
def inbox():
    with Inbox() as server:
        yield server


@contextmanager
def delivering(alerts, **receivers):
    """Each receiver is (type, URL, more TOML). Yields a function that runs until a condition."""
    text, variables = "", {"SECRET": WEBHOOK_SECRET}
    for name, (kind, url, *more) in receivers.items():
        secret = ['secret_env = "SECRET"'] * (kind == "webhook")
        lines = [f"[receivers.{name}]", f'type = "{kind}"', f'url_env = "{name}"', *secret, *more]
        text += "\n".join(lines) + "\n"
        variables[name] = url
    with closing(Courier({}, Monitor("alerts"))) as courier:
        courier.use(endpoints_of(rules_from(text), "http://127.0.0.1:8000/", variables))
        courier.queue(alerts)
        now = [START_MS]

        def run_until(condition):
            def step():
                now[0] += 10_000
                courier.collect(now[0])
                courier.send(now[0])
                return condition()

            wait_for(step, "a delivery")
            return now[0] - START_MS

        yield run_until


def test_a_webhook_is_signed_to_the_standard_and_retried_under_one_id(inbox):
    inbox.answer = lambda _: 503 if len(inbox.requests) < 3 else 200
    record = anomaly(1, tool=HOSTILE, conversation_id="a/b c?é")
    with delivering(alerts_of(record), hook=("webhook", inbox.url)) as run_until:
        run_until(lambda: inbox.taken)
    [body] = inbox.taken
    assert body["labels"]["tool"] == HOSTILE
    assert body["advice"] == "Check the executor."
    assert body["timelines"] == ["http://127.0.0.1:8000/conversations/a%2Fb%20c%3F%C3%A9"]
    assert len({headers["webhook-id"] for headers, _ in inbox.requests}) == 1
    # OpenAI's SDK holds an independent verifier of Standard Webhooks.
    verify = openai.OpenAI(api_key="unused").webhooks.verify_signature
    headers, raw = inbox.requests[-1]
    verify(raw, dict(headers), secret=WEBHOOK_SECRET)
    with pytest.raises(openai.InvalidWebhookSignatureError):
        verify(raw + b" ", dict(headers), secret=WEBHOOK_SECRET)


def test_slack_gets_users_text_as_text_and_within_its_limits(inbox):
    records = [
        anomaly(
            n, tool=HOSTILE, summary="&" * 900, agent=HOSTILE, conversation_id=f"{n}>|" + "끝" * 250
        )
        for n in range(3)
    ]
    with delivering(alerts_of(*records), chat=("slack", inbox.url)) as run_until:
        run_until(lambda: inbox.taken)
    [message] = inbox.taken
    *texts, links = (block["text"] for block in message["blocks"])
    assert "&lt;!channel&gt; &lt;@U1&gt;" in message["text"]
    assert "<" not in json.dumps([message["text"], texts])
    assert {each["type"] for each in texts} == {"plain_text"}
    assert links["text"].startswith("<http://127.0.0.1:8000/conversations/0%3E%7C")
    assert max(len(each["text"]) for each in (*texts, links)) <= 3000


def test_real_alertmanager_takes_any_label_as_text(tmp_path, inbox):
    record = anomaly(1, tool=HOSTILE, labels={"attributes": {"team name": "é"}})
    with (
        Alertmanager(tmp_path, inbox) as manager,
        delivering(alerts_of(record, at_ms=1000), pager=("alertmanager", manager.url)) as run_until,
    ):
        run_until(manager.alerts)
        [alert] = manager.alerts()
    assert (alert["labels"]["tool"], alert["labels"]["attributes_team_name"]) == (HOSTILE, "é")
    assert alert["generatorURL"] == "http://127.0.0.1:8000/conversations/conversation-1"


def test_alerts_go_to_their_owner_and_late_ones_only_where_asked(inbox):
    alerts = alerts_of(anomaly(1), anomaly(2, owner="tool"), anomaly(3, START_MS - 60 * MINUTE))
    with (
        Inbox() as other,
        delivering(
            alerts,
            runtime=("webhook", inbox.url, 'match = { owner = "runtime" }'),
            rest=("webhook", other.url, "late = true"),
        ) as run_until,
    ):
        run_until(lambda: inbox.taken and len(other.taken) == 3)
    assert [body["title"] for body in inbox.taken] == ["R owner=runtime tool=create_ticket"]


def test_dead_and_hung_receivers_block_no_other_and_their_urls_reach_no_log(inbox, caplog):
    caplog.set_level(logging.DEBUG)
    release = threading.Event()
    with Inbox() as hung:
        hung.answer = lambda _: release.wait(60) and 200
        with delivering(
            alerts_of(anomaly(1)),
            hung=("slack", hung.url),
            dead=("slack", f"http://user:secret@127.0.0.1:{free_port()}/secret-path"),
            well=("slack", inbox.url),
        ) as run_until:
            run_until(lambda: inbox.taken and "Receiver dead" in caplog.text)
            assert not hung.taken
            release.set()
    assert "secret" not in caplog.text


def test_a_notice_that_is_always_refused_blocks_no_other(inbox):
    inbox.answer = lambda body: 400 if body["labels"]["tool"] != "good" else 200
    alerts = alerts_of(anomaly(1), anomaly(2, tool="good"), anomaly(3, tool="bad"))
    with delivering(alerts, hook=("webhook", inbox.url)) as run_until:
        run_until(lambda: inbox.taken)
    assert [body["labels"]["tool"] for body in inbox.taken] == ["good"]


@pytest.mark.parametrize(("status", "least_ms"), [(429, 60_000), (302, 0)])
def test_a_rate_limit_is_waited_out_and_a_redirect_is_no_delivery(inbox, status, least_ms):
    inbox.headers = {"Retry-After": str(least_ms // 1000), "Location": inbox.url}
    inbox.answer = lambda _: status if len(inbox.requests) == 1 else 200
    with delivering(alerts_of(anomaly(1)), chat=("slack", inbox.url)) as run_until:
        assert run_until(lambda: inbox.taken) > least_ms
