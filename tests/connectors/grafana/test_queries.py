"""Runs every query in the Grafana files on what the real engine made of known traffic."""

import time
from datetime import UTC, datetime
from unittest.mock import ANY

import pytest
from pytest import approx  # noqa: PT013 (it keeps the tables below readable)

from tests.support import dashboard_traffic as traffic
from tests.support.dashboard_traffic import EARLY, END, HOSTILE, HOUR, LATE
from tests.support.grafana import alert_rules, expand, queries
from tests.support.storage import VIEWS, counts, dead_letter, new_database, store

QUERIES = queries()
THIRD = approx(1 / 3)
early, late = (datetime.fromtimestamp(each, UTC) for each in (EARLY, LATE))


def delay_since(seconds):
    return approx(time.time() - seconds, abs=HOUR / 2)


# Time, conversation, severity, kind, reason, status, tool, owner, summary, advice.
ANOMALIES = [
    (ANY, "late", "warning", "orphaned_call", "deadline", "resolved", "create_ticket", "runtime"),
    (ANY, "gap", "warning", "telemetry_gap", "missing_events", "open", "", "pipeline"),
    (ANY, "untrue", "critical", "unsupported_claim", "no_call", "open", ANY, "model"),
    (ANY, "orphaned", "critical", "orphaned_call", "turn_ended", "open", "send_email", "runtime"),
]
# Calls, failure rate, claims checked, unsupported rate, not checkable, anomalies.
OLD, NEW, NEITHER = (2, 0, 2, 0, 0, 0), (2, 1, 1, 1, 0.5, 2), (0, None, 0, None, None, 1)

# A row gives the leading columns.
EXPECTED = {
    **{
        f"{dashboard}/${variable}": [(plain,), (HOSTILE,)]
        for dashboard in ("overview", "tools", "comparison")
        for variable, plain in (("agent", "support"), ("tenant", "acme"))
    },
    "overview/Unsupported claims": [(THIRD, 1, 3)],
    "overview/Not checkable": [(0.25, 4)],
    "overview/Open anomalies": [(2, 1, 0)],
    "overview/From requested to verified": [(4, 3, 2, 1)],
    "overview/Claims by verdict": [
        (early, "verified", 1),
        *((late, verdict, 1) for verdict in ("not_checkable", "supported", "unsupported")),
    ],
    "overview/Anomalies by kind": [
        ("orphaned_call", 1),
        ("telemetry_gap", 1),
        ("unsupported_claim", 1),
    ],
    "overview/Anomalies by layer": [("answer", 1), ("execution", 1), ("telemetry", 1)],
    "overview/Anomalies by owner": [("model", 1), ("pipeline", 1), ("runtime", 1)],
    "overview/Anomalies over time": [
        (late, kind, 1) for kind in ("orphaned_call", "telemetry_gap", "unsupported_claim")
    ],
    "overview/Latest anomalies": ANOMALIES,
    "overview/Why claims were not checked": [(ANY, 1)],
    "overview/Unsupported claims by agent": [(HOSTILE, 1), ("support", 0)],
    "overview/Unsupported claims by reason": [("no_call", 1)],
    "overview/Precision of each rule": [("unsupported_claim", "no_call", ANY, 0, 1, 0)],
    "tools/Failure rate by tool": [(late, HOSTILE, 1)],
    "tools/$tool": [("create_ticket",), ("send_email",), (HOSTILE,)],
    "tools/Tools": [
        (HOSTILE, 1, 1, 0, 1, 600, 600, 600),
        ("create_ticket", 2, 0, 0, 0, 400, 400, 400),
        ("send_email", 1, 0, 0, None, None, None, None),
    ],
    "tools/Failures by category": [(late, "permission", 1)],
    "tools/Latency": [(early, 200, 200), (late, 600, 600)],
    "tools/Time in each state": [
        ("streaming", 4, 0, 100, 100),
        ("waiting for approval", 1, 1000, 1000, 1000),
        ("requested", 3, 50, 90_000, 90_000),
        ("running or accepted", 3, 400, 600, 600),
        ("awaiting verification", 1, 10, 10, 10),
    ],
    "tools/Calls by state": [("failed", 1), ("requested", 1), ("succeeded", 1), ("verified", 1)],
    "tools/Errors": [(HOSTILE, "permission", "403", 1, HOSTILE)],
    "comparison/Unsupported claims over time": [(early, "m1", 0), (late, "m1", 0), (late, "m2", 1)],
    "comparison/Failed calls over time": [(early, "m1", 0), (late, "m1", 0), (late, "m2", 1)],
    "comparison/By model": [("m1", *OLD), ("m2", *NEW), ("(none)", *NEITHER)],
    "comparison/By prompt version": [("p1", *OLD), ("p2", *NEW), ("(none)", *NEITHER)],
    "comparison/By release": [("1.0", *OLD), (HOSTILE, *NEW), ("(none)", *NEITHER)],
    "comparison/By agent": [(HOSTILE, *NEW), ("support", *OLD[:-1], 1)],
    "conversation/Anomalies": [],
    "conversation/Timeline": [
        (ANY, "tool-request", "create_ticket", "opened", ""),
        (ANY, "tool-request", "create_ticket", "arguments_done", '{"title": "Printer"}'),
        (ANY, "tool-request", "create_ticket", "approval_required"),
        (ANY, "tool-request", "create_ticket", "approved"),
        (ANY, "execution-start", "create_ticket"),
        (ANY, "execution-end", "create_ticket", "succeeded", "created"),
        (ANY, "verification", "create_ticket", "passed"),
        (ANY, "model-output", "", "completed (turn ended)", ANY, "The printer is broken"),
        (ANY, "claim", "", "verified"),
    ],
    "conversation/Calls": [(ANY, "create_ticket", "verified", 1, 200, "", "1")],
    "conversation/Claims": [(ANY, "I created the ticket", "verified", "")],
    "pipeline/Canary": [(120,)],
    "pipeline/Agents": [(HOUR - 90,)],
    "pipeline/Dead letters": [(1,)],
    "pipeline/Telemetry gaps": [(1,)],
    "pipeline/Events by topic": [
        (early, "execution-end", 1),
        (early, "execution-start", 1),
        (early, "model-output", 1),
        (early, "tool-request", 4),
        (early, "verification", 1),
        (late, "execution-end", 2),
        (late, "execution-start", 2),
        (late, "model-output", 6),
        (late, "tool-request", 3),
    ],
    "pipeline/Delay from Kafka to ClickHouse": [
        (early, delay_since(EARLY)),
        (late, delay_since(LATE)),
    ],
    "pipeline/Canary calls": [(late, 1)],
    "pipeline/Dead letters by cause": [(late, "not_avro", 1)],
    "pipeline/Latest dead letters": [(late, "tool-request", 0, 0, "not_avro", HOSTILE, "c9")],
    "alerts/Critical anomalies": [
        ("orphaned_call", "runtime", 1),
        ("unsupported_claim", "model", 1),
    ],
    "alerts/Many unsupported claims": [],
    "alerts/A tool is failing": [],
    "alerts/Dead letters": [("not_avro", 1)],
    "alerts/The pipeline is silent": [(0,)],
}


@pytest.fixture(scope="module", params=["once", "twice"])
def known(request, chdb_settings):
    makers = (traffic.verified, traffic.started_late, traffic.failed, traffic.orphaned)
    scripts = [make() for make in (*makers, traffic.untrue, traffic.with_a_gap)]
    records = traffic.records_of(scripts + traffic.uncounted())
    records.append(dead_letter(b"?", key=b"c9", detail=HOSTILE, received_at=LATE * 1_000_000))
    with new_database(chdb_settings) as client:
        for view in VIEWS:
            client.command(f"SYSTEM STOP MERGES stored_{view}")
        store(client, records)
        if request.param == "twice":
            traffic.deliver_again(client, records)
            assert counts(client, "stored_") == [2 * each for each in counts(client)]
        client.command(
            "INSERT INTO stored_triage"
            " (conversation_id, anomaly_id, mark, kind, reason, received_at)"
            " SELECT conversation_id, id, 'false_alarm', kind, reason, now() FROM anomalies"
            " WHERE kind = 'unsupported_claim'"
        )
        # As Grafana's user is.
        client.command("SET readonly = 1")
        yield client


def run(client, name, *, window=24 * HOUR, **variables):
    sql = expand(QUERIES[name], start=END - window, end=END, interval=HOUR, **variables)
    return client.query(sql)


def rows(client, name, **variables):
    return run(client, name, **variables).result_rows


def test_every_query_has_an_expectation():
    assert QUERIES.keys() == EXPECTED.keys()


@pytest.mark.parametrize("name", EXPECTED)
def test_a_query_returns_what_the_traffic_implies(known, name):
    result = run(known, name, conversation="verified")
    found, expected = result.result_rows, EXPECTED[name]
    if QUERIES[name].is_series:
        assert (result.column_names[0], result.column_types[0].nullable) == ("time", False)
        assert [row[0] for row in found] == sorted(row[0] for row in found)
    if QUERIES[name].is_series or name.startswith("alerts/"):
        found = sorted(found)
    assert [row[: len(wanted)] for row, wanted in zip(found, expected, strict=True)] == expected


def test_an_anomaly_leads_to_its_conversation(known):
    for _, name, *anomaly in rows(known, "overview/Latest anomalies"):
        [row] = rows(known, "conversation/Anomalies", conversation=name)
        assert list(row[1:5]) == anomaly[:4]
        assert row[-1] == anomaly[-1] != ""


def test_a_hostile_name_selects_its_own_rows(known):
    funnel = "overview/From requested to verified"
    assert (
        rows(known, funnel, agent=HOSTILE) == rows(known, funnel, tenant=HOSTILE) == [(2, 1, 0, 0)]
    )
    assert rows(known, "tools/Tools", tool=HOSTILE) == EXPECTED["tools/Tools"][:1]
    timeline = rows(known, "conversation/Timeline", conversation=HOSTILE)
    assert timeline[2][1:5] == ("execution-end", HOSTILE, "failed", HOSTILE)


def test_charts_compare_by_the_chosen_label(known):
    for by, variants in (("release", {"1.0", HOSTILE}), ("prompt_version", {"p1", "p2"})):
        for chart in ("Unsupported claims over time", "Failed calls over time"):
            assert {row[1] for row in rows(known, f"comparison/{chart}", by=by)} == variants


def test_every_panel_obeys_every_filter_whatever_it_holds(known):
    nobody = HOSTILE + "\\"
    for name, query in QUERIES.items():
        for variable in query.variables.keys() - {"by"} if "/$" not in name else ():
            found = rows(known, name, **{variable: nobody})
            assert not any(any(row) for row in found), (name, variable)


def test_each_alert_fires_on_its_fault_and_not_on_the_canary(clickhouse):
    def firing():
        found = {}
        for rule in alert_rules():
            query, threshold = rule["data"]
            [condition] = threshold["model"]["conditions"]
            window = query["relativeTimeRange"]["from"]
            for *labels, value in rows(clickhouse, f"alerts/{rule['title']}", window=window):
                assert all(isinstance(label, str) for label in labels)
                if value > condition["evaluator"]["params"][0]:
                    found.setdefault(rule["uid"].removeprefix("callproof-"), []).append(labels)
        return found

    assert firing() == {"silent": [[]]}
    store(clickhouse, traffic.records_of(traffic.uncounted()))
    assert firing() == {}

    recent = END - 60
    faults = [traffic.untrue(f"u{n}", at=recent) for n in range(50)]
    faults += [traffic.failed(f"f{n}", tool="pay <!channel>", at=recent) for n in range(20)]
    letter = dead_letter(b"?", received_at=recent * 1_000_000)
    store(clickhouse, [*traffic.records_of(faults), letter])
    assert firing() == {
        "critical": [["unsupported_claim", "model"]],
        "unsupported": [[]],
        "failing-tool": [["pay___channel_"]],
        "dead-letters": [["not_avro"]],
    }
