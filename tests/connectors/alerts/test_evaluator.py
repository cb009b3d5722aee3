import random

import msgspec
import pytest

from callproof_connectors.alerts import evaluator as evaluator_module
from callproof_connectors.alerts.evaluator import MAX_ALERTS_PER_NAME, Evaluator, Memory
from callproof_connectors.alerts.rules import Rules
from tests.support.alerting import MINUTE, START_MS, anomaly, call, resolved, rules_from

HOUR = 60 * MINUTE


class Driver:
    """Feeds an evaluator and moves its clock. `fired` and `ended` are all that it ever did."""

    def __init__(self, rules=None):
        self.rules = rules_from(rules) if rules else Rules()
        self.evaluator = Evaluator(self.rules)
        self.now = START_MS
        self.fired, self.ended = {}, []

    def add(self, records, *, published=None):
        for record in records:
            self.evaluator.add(record, published(record) if published else self.now)

    def run(self, ms=0, **options):
        for step in [0, *[5000] * (ms // 5000)]:
            self.now += step
            for alert in self.evaluator.advance(self.now, **options):
                if alert.ending:
                    self.ended.append(alert.ending)
                else:
                    self.fired[alert.id] = alert
        return self.evaluator.memory.firing

    def restart(self, down_ms=0):
        stored = msgspec.json.encode(self.evaluator.memory)
        self.evaluator = Evaluator(self.rules, msgspec.json.decode(stored, type=Memory))
        self.now += down_ms


def when_due(record):
    return record["due_at"] // 1000


def warning(number, at_ms=START_MS, **fields):
    return anomaly(number, at_ms, severity="warning", confirmed=False, **fields)


def test_an_outage_is_one_page_that_resolves_with_its_last_anomaly():
    driver = Driver()
    orphans = [anomaly(n, tool=f"tool_{n % 7}", agent=f"agent_{n % 3}") for n in range(500)]
    driver.add(orphans * 2)
    [alert] = driver.run(MINUTE)
    assert alert.count == 500
    assert alert.labels == {
        "alertname": "AgentFailure",
        "kind": "orphaned_call",
        "owner": "runtime",
        "severity": "critical",
    }
    driver.add(map(resolved, orphans[1:]))
    assert [each.count for each in driver.run(MINUTE)] == [1]
    driver.add([resolved(orphans[0])])
    assert not driver.run()
    assert (len(driver.fired), driver.ended) == (1, ["resolved"])


def test_an_anomaly_that_clears_within_the_hold_pages_nobody():
    driver = Driver()
    driver.add([anomaly(1)])
    driver.run(20_000)
    driver.add([resolved(anomaly(1)), anomaly(1)])
    driver.run(HOUR)
    assert not driver.fired


def test_anomalies_that_never_resolve_subside_and_the_next_one_pages_anew():
    driver = Driver()
    driver.add([anomaly(1)])
    assert driver.run(14 * MINUTE)
    assert not driver.run(2 * MINUTE)
    driver.add([anomaly(1, revision=2)])
    assert not driver.run(MINUTE), "more evidence for the same fault is no news"
    driver.add([anomaly(2, driver.now)])
    assert driver.run(MINUTE)
    assert (len(driver.fired), driver.ended) == (2, ["subsided"])


def test_a_warning_that_turns_critical_pages_then():
    driver = Driver()
    driver.add([warning(1)])
    assert not driver.run(20 * MINUTE)
    driver.restart(down_ms=HOUR)
    driver.add([anomaly(1, revision=2)])
    assert [alert.labels["severity"] for alert in driver.run(MINUTE)] == ["critical"]


def test_an_outage_seen_only_as_warnings_is_one_page_even_as_they_turn_critical():
    driver = Driver()
    for number in range(60):
        tool = f"tool_{number % 3}"
        driver.add([call(number, tool=tool), warning(number, tool=tool)])
    [alert] = driver.run(2 * MINUTE)
    assert (alert.count, alert.rate) == (60, "20 of 20 calls (100%)")
    driver.add(anomaly(number, tool=f"tool_{number % 3}", revision=2) for number in range(60))
    driver.run(2 * MINUTE)
    assert (len(driver.fired), driver.ended) == (1, [])


@pytest.mark.parametrize(
    "records",
    [
        pytest.param([*map(warning, range(30)), *map(call, range(1000))], id="a busy tool"),
        pytest.param([warning(n, tool=f"t{n % 10}") for n in range(50)], id="a few on each tool"),
        pytest.param([warning(n, kind="approval_abandoned") for n in range(50)], id="users leave"),
        pytest.param([warning(n, tool=None) for n in range(50)], id="warnings with no tool"),
        pytest.param([anomaly(n, severity="info") for n in range(50)], id="info"),
        pytest.param([anomaly(1, labels={"attributes": {"replay": "true"}})], id="replay"),
        pytest.param([anomaly(1, agent="callproof-canary")], id="canary"),
    ],
)
def test_default_rules_stay_quiet_for(records):
    driver = Driver()
    driver.add(records)
    driver.run(5 * MINUTE)
    assert not driver.fired


def test_past_the_age_cut_off_an_alert_is_late_and_no_page():
    driver = Driver()
    driver.add([anomaly(1, START_MS - HOUR)])
    [alert] = driver.run(MINUTE)
    assert (alert.labels["severity"], alert.labels["late"]) == ("info", "true")


def test_a_long_deadline_is_not_age():
    driver = Driver()
    driver.add([anomaly(1, START_MS - 6 * HOUR, due_at=START_MS * 1000)])
    assert [alert.labels["severity"] for alert in driver.run(MINUTE)] == ["critical"]


def test_what_happened_while_the_alerter_was_down_still_pages():
    driver = Driver()
    driver.add([anomaly(1, kind="masked_error")])
    assert not driver.run(10_000)
    driver.restart(down_ms=5 * HOUR)
    driver.add([anomaly(2, START_MS + HOUR)], published=when_due)
    pages = {alert.labels["kind"]: alert.labels["severity"] for alert in driver.run(MINUTE)}
    assert pages == {"masked_error": "critical", "orphaned_call": "critical"}


def test_a_restart_keeps_the_alert_and_an_outage_of_kafka_does_not_end_it():
    driver = Driver()
    driver.add([anomaly(1)])
    driver.run(MINUTE)
    driver.restart(down_ms=HOUR)
    driver.run(HOUR, caught_up=False)
    driver.run(MINUTE)
    assert (len(driver.fired), driver.ended) == (1, [])


COUNTING = '[[rules]]\nname = "Many"\ncount = 10\nwindow = "5m"\n'


@pytest.mark.parametrize(
    ("count", "apart_ms", "hold", "fires"),
    [
        (100, MINUTE, "0s", False),
        (10, 1000, "0s", True),
        (10, 1000, "10m", False),
        (100, 10_000, "10m", True),
    ],
)
@pytest.mark.parametrize("backlog", [False, True])
def test_a_backlog_is_judged_as_it_would_have_been_live(count, apart_ms, hold, fires, backlog):
    driver = Driver(f'{COUNTING}hold = "{hold}"')
    records = [anomaly(n, START_MS + n * apart_ms) for n in range(count)]
    if backlog:
        random.Random(1).shuffle(records)
        driver.now += 5 * HOUR
    for record in records:
        driver.add([record], published=when_due)
        if not backlog:
            driver.run(apart_ms)
    driver.run(20 * MINUTE)
    assert len(driver.fired) == fires


def test_an_alert_does_not_flap_around_its_threshold():
    driver = Driver(COUNTING)
    driver.add(map(anomaly, range(10)))
    assert driver.run()
    driver.add(resolved(anomaly(n)) for n in range(5))
    assert driver.run()
    driver.add([resolved(anomaly(5))])
    assert not driver.run()


RATE = """
[[rules]]
name = "Rate"
match = { kind = "orphaned_call", agent = "support" }
rate = 0.1
min_volume = 50
"""


@pytest.mark.parametrize(
    ("failed", "calls", "fires"),
    [(5, 50, True), (5, 51, False), (40, 49, False), (2400, 20_000, True), (1600, 20_000, False)],
)
def test_a_rate_counts_each_matching_call_once(failed, calls, fires):
    driver = Driver(RATE)
    driver.add(call(n, revision=revision) for n in range(calls) for revision in (1, 2))
    driver.add(call(f"other-{n}", agent="other") for n in range(100))
    driver.add(call(f"old-{n}", START_MS - HOUR) for n in range(100))
    driver.add([call("merged"), call("merged", revision=2, retracted=True)])
    driver.add(map(anomaly, range(failed)))
    driver.restart()
    assert bool(driver.run()) == fires


def test_a_rate_of_claims_leaves_out_those_not_checkable():
    driver = Driver(RATE + 'of = "claims"')
    driver.add(call(n, type="claims", verdict="supported") for n in range(50))
    driver.add(call(n, type="claims", verdict="not_checkable") for n in range(50, 99))
    driver.add(map(call, range(1000)))
    driver.add(map(anomaly, range(5)))
    assert [alert.rate for alert in driver.run()] == ["5 of 50 claims (10%)"]


def test_a_rate_waits_for_its_denominator():
    driver = Driver(RATE)
    driver.add(map(anomaly, range(50)))
    driver.run(HOUR, caught_up=False)
    driver.add(map(call, range(1000)))
    driver.run(MINUTE)
    assert not driver.fired


def test_editing_a_rate_does_not_page_for_want_of_a_denominator():
    driver = Driver(RATE)
    driver.add([*map(call, range(1000)), *map(anomaly, range(60))])
    driver.run(MINUTE)
    driver.evaluator.use(rules_from(RATE + 'window = "20m"'))
    assert not driver.run(MINUTE)
    driver.add(anomaly(n, driver.now) for n in range(100, 160))
    assert driver.run()


def test_moments_of_lag_do_not_restart_a_hold():
    driver = Driver(RATE + 'hold = "1m"')
    driver.add(map(anomaly, range(50)))
    for _ in range(4):
        driver.run(10_000, caught_up=False)
        driver.run(10_000)
    assert driver.fired


def test_a_silence_ends_an_alert_spares_others_and_expires():
    driver = Driver()
    driver.add([anomaly(1), anomaly(2, kind="masked_error", tool="refund")])
    assert len(driver.run(MINUTE)) == 2
    # START_MS is 08:00.
    silence = '{ match = { tool = "create_*", alertname = "AgentFailure" }, until = %s }'
    driver.evaluator.use(rules_from(f"silences = [{silence % '2027-01-15T08:05:00Z'}]"))
    assert [alert.labels["kind"] for alert in driver.run(3 * MINUTE)] == ["masked_error"]
    assert driver.ended == ["silenced"]
    assert len(driver.run(2 * MINUTE)) == 2


def test_rules_match_and_group_by_any_label():
    driver = Driver("""
        [[rules]]
        name = "Production"
        match = { attributes.env = ["prod", "dr"], confirmed = true }
        ignore = { tenant = "internal" }
        group_by = ["tenant"]
    """)
    for number, (tenant, env) in enumerate(
        [("a", "prod"), ("a", "dr"), ("b", "prod"), ("c", "test"), ("internal", "prod")]
    ):
        driver.add([anomaly(number, labels={"tenant": tenant, "attributes": {"env": env}})])
    assert {alert.labels["tenant"]: alert.count for alert in driver.run()} == {"a": 2, "b": 1}


def test_dead_letters_alert_by_cause():
    driver = Driver()
    letter = {
        "type": "dead-letters",
        "topic": "callproof.tool-request",
        "partition": 0,
        "received_at": START_MS * 1000,
        "cause": "not_avro",
        "detail": "no framing",
        "key": b"chat-1",
    }
    driver.add(letter | {"offset": offset} for offset in (1, 2, 2))
    [alert] = driver.run()
    assert alert.title == "DeadLetters cause=not_avro owner=pipeline"
    assert (alert.count, alert.conversations) == (2, ["chat-1"])


def test_endless_groups_share_one_overflow_alert():
    driver = Driver('[[rules]]\nname = "Each"\ngroup_by = ["tool"]')
    driver.add(anomaly(n, tool=f"made_up_{n}") for n in range(200))
    alerts = driver.run(MINUTE)
    assert len(driver.fired) == MAX_ALERTS_PER_NAME + 1
    assert sum(alert.count for alert in alerts) == 200


def test_a_flood_does_not_push_out_a_rare_anomaly(monkeypatch):
    monkeypatch.setattr(evaluator_module, "MAX_SIGNALS", 100)
    driver = Driver()
    driver.add([anomaly("rare", kind="masked_error"), *map(anomaly, range(300))])
    assert driver.evaluator.shed() == 201
    counts = {alert.labels["kind"]: alert.count for alert in driver.run(MINUTE)}
    assert counts == {"masked_error": 1, "orphaned_call": 99}


def test_everything_is_forgotten_in_the_end():
    driver = Driver()
    driver.add([anomaly(1), call(1)])
    driver.run(HOUR)
    assert driver.evaluator.idle
    assert not any(each.slices for each in driver.evaluator.memory.volumes.values())


def test_another_agent_does_not_hide_behind_an_alert_that_fires():
    driver = Driver()
    driver.add([anomaly(1, agent="support")])
    driver.run(5 * MINUTE)
    driver.restart()
    driver.add([anomaly(2, driver.now, agent="support"), anomaly(3, driver.now, agent="bank")])
    first, update = driver.run(MINUTE)
    assert update.labels == first.labels | {"update": "1"}
    assert (update.count, update.affected["agent"]) == (1, ["bank"])
    assert not driver.run(20 * MINUTE)
    assert len(driver.fired) == len(driver.ended) == 2


@pytest.mark.parametrize(("agents", "alerts"), [(1, 2), (1000, 7)])
def test_a_storm_of_90_minutes_is_a_handful_of_alerts(agents, alerts):
    driver = Driver()
    for n in range(90):
        driver.add([anomaly(n, driver.now, agent=f"agent_{n % agents}", conversation_id=f"c{n}")])
        driver.run(MINUTE)
    assert len(driver.fired) == alerts


def test_an_agent_whose_clock_is_slow_still_pages():
    driver = Driver()
    driver.add([anomaly(1, occurred_at=(START_MS - 31 * MINUTE) * 1000)])
    [alert] = driver.run(MINUTE)
    assert alert.labels["severity"] == "critical"


def test_a_mark_ends_its_alert_unless_the_anomaly_got_worse():
    driver, record = Driver(), anomaly(1)
    driver.add([record])
    driver.evaluator.dismiss({record["id"]: "warning"})
    assert driver.run(MINUTE)
    driver.evaluator.dismiss({record["id"]: "critical"})
    assert (driver.run(), driver.ended) == ([], ["resolved"])
