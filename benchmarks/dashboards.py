"""Times the dashboards on chDB: `python -m benchmarks.dashboards [--calls N] [--days N]`.

The calls are spread evenly over the days, four to a conversation. Each has four events, and each
conversation one claim. The last 24 hours are left as the sink leaves them: in several parts,
with a superseded revision of every call still there.
"""

import argparse
import statistics
import sys
import tempfile
import time
from itertools import pairwise

from clickhouse_connect.driver import Client

from benchmarks.report import Figure, report
from callproof_connectors.clickhouse import ClickHouseSettings, connect, migrate
from callproof_connectors.clickhouse.rows import SINK_TABLES
from callproof_connectors.queries.overview import read_overview
from callproof_connectors.queries.periods import period_of
from callproof_connectors.queries.rankings import read_rankings
from tests.support.grafana import expand, queries

DAY = 86_400
_RUNS = 3
_RECENT_PARTS = 6

# `n` numbers the calls, and `at` is the time of the call.
_SHARED = {
    "conversation_id": "lower(hex(sipHash128(intDiv(n, 4))))",
    "received_at": "at",
    "stored_at": "at",
}
_LABELLED = _SHARED | {
    "request_id": "lower(hex(sipHash64(intDiv(n, 2))))",
    "occurred_at": "at",
    "agent": "if(intDiv(n, 4) % 250 = 0, 'callproof-canary', concat('agent-', intDiv(n, 4) % 7))",
    "model": "concat('model-', intDiv(n, 4) % 3)",
    "tenant": "concat('tenant-', intDiv(n, 4) % 199)",
    "release": "toString(toDate(at))",
    "prompt_version": "concat('v', intDiv(n, 4) % 5)",
}
_TOOL = {"tool": "concat('tool_', cityHash64(n) % 50)", "call_id": "concat('call_', n)"}
_RESULT = _LABELLED | {"id": "lower(hex(sipHash128(n, 'id')))", "revision": "2"}
_EVENTS = {
    **_LABELLED,
    **_TOOL,
    "event_id": "concat(lower(hex(sipHash64(intDiv(n, 4)))), '-', n % 4 * 4 + step)",
    "seq": "n % 4 * 4 + step",
    "type": "['model-output', 'tool-request', 'execution-start', 'execution-end'][step]",
    "text": "if(step = 1, repeat(concat('Let me look up order ', n, '. '), 3), '')",
    "arguments": "if(step = 2, concat('{\"order\": \"', hex(cityHash64(n)), '\"}'), '')",
    "result": "if(step = 4, repeat(concat('{\"item\": \"', hex(cityHash64(n)), '\"}'), 4), '')",
}
_CALLS = {
    **_RESULT,
    **_TOOL,
    "state": "multiIf(n % 17 = 0, 'failed', n % 5 = 0, 'verified', 'succeeded')",
    "error_category": "if(n % 17 = 0, ['network', 'permission', 'rate_limit'][n % 3 + 1], '')",
    "requested_at": "addMilliseconds(at, n % 900)",
    "started_at": "addMilliseconds(at, 1000)",
    "ended_at": "addMilliseconds(at, 1000 + cityHash64(n) % 5000)",
    "verified_at": "if(n % 5 = 0, addMilliseconds(at, 7000), NULL)",
}
_CLAIMS = _RESULT | {
    "text": "concat('I cancelled order ', n)",
    "verdict": "multiIf(n % 97 = 0, 'unsupported', n % 31 = 0, 'not_checkable', 'supported')",
}
_ANOMALIES = {
    **_RESULT,
    **_TOOL,
    **{name: f"concat('{name}_', cityHash64(n) % 8)" for name in ("kind", "layer", "owner")},
    "severity": "['info', 'warning', 'critical'][n % 3 + 1]",
    "status": "if(n % 7 = 0, 'resolved', 'open')",
    "summary": "concat('Call ', n, ' was requested and never started.')",
    "due_at": "at",
}
_DEAD_LETTERS = _SHARED | {"offset": "n", "cause": "'malformed'", "payload": "randomString(400)"}

# Table, columns, and what follows the FROM clause.
_CONTENTS = [
    ("stored_events", _EVENTS, "ARRAY JOIN [1, 2, 3, 4] AS step"),
    ("stored_calls", _CALLS, ""),
    ("stored_claims", _CLAIMS, "WHERE n % 4 = 3"),
    ("stored_anomalies", _ANOMALIES, "WHERE n % 50 = 0"),
    ("stored_dead_letters", _DEAD_LETTERS, "WHERE n % 1000 = 0"),
]
_SUPERSEDED = ("stored_calls", _CALLS | {"revision": "1", "state": "'requested'"}, "")


def fill(client: Client, calls: int, days: int, end: int) -> None:
    time_of_call = f"toDateTime64({end - days * DAY} + n * {days * DAY / calls}, 6, 'UTC')"

    def insert(contents: list[tuple[str, dict[str, str], str]], first: int, last: int) -> None:
        source = f"SELECT number AS n, {time_of_call} AS at FROM numbers({first}, {last - first})"
        for table, columns, rest in contents:
            client.command(
                f"INSERT INTO {table} ({', '.join(columns)})"
                f" SELECT {', '.join(columns.values())} FROM ({source}) {rest}",
                settings={"insert_allow_materialized_columns": 1},
            )

    # Merges would run during the timings. Without them, each older day stays in a few parts.
    for table in SINK_TABLES:
        client.command(f"SYSTEM STOP MERGES {table}")
    daily = calls // days
    for day in range(days - 1):
        print(f"Generating day {day + 1} of {days}", file=sys.stderr)
        insert(_CONTENTS, day * daily, (day + 1) * daily)
    first = (days - 1) * daily
    edges = [first + (calls - first) * part // _RECENT_PARTS for part in range(_RECENT_PARTS + 1)]
    for span in pairwise(edges):
        insert([_SUPERSEDED, *_CONTENTS], *span)


def median_ms(client: Client, statements: list[str]) -> float:
    times = []
    for statement in statements:
        started = time.perf_counter()
        client.raw_query(statement, fmt="Native")
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=10_000_000)
    parser.add_argument("--days", type=int, default=1)
    options = parser.parse_args()
    end = int(time.time())
    with (
        tempfile.TemporaryDirectory() as folder,
        connect(ClickHouseSettings(clickhouse_folder=folder)) as client,
    ):
        migrate(client, identifier_days=options.days + 1, content_days=options.days + 1)
        fill(client, options.calls, options.days, end)
        # Each run asks about another conversation and range, and no cache remembers a filter.
        client.command("SET use_query_condition_cache = 0")
        names = client.query(f"SELECT conversation_id FROM anomalies ORDER BY rand() LIMIT {_RUNS}")
        figures = [Figure("Calls", client.query("SELECT count() FROM calls").result_rows[0][0])]
        for title, query in queries().items():
            statements = [
                expand(query, start=end - DAY - run, end=end, interval=900, conversation=name)
                for run, (name,) in enumerate(names.result_rows)
            ]
            limit = 100 if title.startswith("conversation/") else 1000
            figures.append(Figure(f"{title}, ms", median_ms(client, statements), at_most=limit))
        for read in (read_overview, read_rankings):
            started = time.perf_counter()
            read(client, period_of("24h"))
            taken_ms = 1000 * (time.perf_counter() - started)
            figures.append(Figure(f"pages/{read.__name__}, once, ms", taken_ms, at_most=1000))
    return report(f"Queries for the last 24 hours, median of {_RUNS}", figures)


if __name__ == "__main__":
    sys.exit(main())
