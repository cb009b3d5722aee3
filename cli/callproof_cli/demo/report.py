"""Prints what ClickHouse holds after a run, and checks it against the scripts."""

from collections.abc import Sequence

import click
from clickhouse_connect.driver import Client

from callproof_cli.demo.actors import Scene
from callproof_cli.printed_timeline import print_timeline
from callproof_cli.terminal import print_table
from callproof_connectors.queries.reading import NOT_CANARY, Row, select
from callproof_connectors.queries.timeline import read_timeline

_TOTALS = f"""
    SELECT (SELECT uniqExact(conversation_id) FROM events WHERE {NOT_CANARY}) AS conversations,
        (SELECT count() FROM events WHERE {NOT_CANARY}) AS events,
        (SELECT count() FROM calls WHERE {NOT_CANARY}) AS calls,
        (SELECT count() FROM calls WHERE {NOT_CANARY} AND state = 'failed') AS failed,
        (SELECT count() FROM claims WHERE {NOT_CANARY}) AS claims,
        (SELECT count() FROM claims WHERE {NOT_CANARY} AND verdict = 'unsupported') AS unsupported,
        (SELECT count() FROM anomalies WHERE {NOT_CANARY} AND status = 'open') AS anomalies,
        (SELECT count() FROM dead_letters) AS dead_letters
"""
_ANOMALIES = f"""
    SELECT conversation_id, kind, severity, layer, owner FROM anomalies
    WHERE {NOT_CANARY} AND status = 'open' ORDER BY kind
"""
_KINDS = f"""
    SELECT count() AS found, kind, reason, severity, layer, owner, min(conversation_id) AS example
    FROM anomalies WHERE {NOT_CANARY} AND status = 'open'
    GROUP BY ALL ORDER BY severity = 'critical' DESC, found DESC, kind, reason
"""


def report_scenes(client: Client, scenes: Sequence[Scene], *, examples: Sequence[Scene]) -> None:
    """Raises unless each scene has exactly the anomaly that its script calls for."""
    anomalies = select(client, _ANOMALIES)
    judged = _judged_conversations(client)
    rows, wrong = [], []
    for scene in scenes:
        found = [each for each in anomalies if each["conversation_id"] == scene.name]
        if scene.name not in judged or _joined(found, "kind") != (scene.fault or ""):
            wrong.append(f"{scene.name} (expected {scene.fault or 'no anomaly'})")
        about = [_joined(found, name) for name in ("severity", "layer", "owner")]
        rows.append([scene.name, _joined(found, "kind") or "none", *about])
    print_table(("Conversation", "Anomaly", "Severity", "Layer", "Owner"), rows)
    for scene in examples:
        _print_conversation(client, scene.name)
    _print_totals(client)
    if wrong:
        raise click.ClickException(f"ClickHouse disagrees with the scripts: {', '.join(wrong)}")
    faulty = sum(scene.fault is not None for scene in scenes)
    click.echo(
        f"All {faulty} scripted failures were found, "
        f"and none of the {len(scenes) - faulty} honest agents was accused."
    )


def report_input(client: Client) -> None:
    if kinds := select(client, _KINDS):
        _print_conversation(client, kinds[0]["example"])
        print_table([name.capitalize() for name in kinds[0]], [[*row.values()] for row in kinds])
    _print_totals(client)


def _judged_conversations(client: Client) -> set[str]:
    query = " UNION DISTINCT ".join(
        f"SELECT conversation_id FROM {view}" for view in ("calls", "claims", "anomalies")
    )
    return {row["conversation_id"] for row in select(client, query)}


def _joined(anomalies: list[Row], field: str) -> str:
    return ", ".join(anomaly[field] for anomaly in anomalies)


def _print_conversation(client: Client, conversation_id: str) -> None:
    if timeline := read_timeline(client, conversation_id):
        print_timeline(timeline)


def _print_totals(client: Client) -> None:
    [totals] = select(client, _TOTALS)
    click.echo(
        "ClickHouse holds {conversations:,} conversations, {events:,} events, "
        "{calls:,} calls ({failed:,} failed),\n{claims:,} claims ({unsupported:,} unsupported), "
        "{anomalies:,} open anomalies and {dead_letters:,} dead letters.".format_map(totals)
    )
