"""`callproof audit`."""

import json
from collections import Counter
from pathlib import Path

import click

from callproof_cli.input_files import InputFiles, files_argument
from callproof_cli.masking import masker_options
from callproof_cli.options import extractor_option, policy_option, setting
from callproof_cli.terminal import print_table
from callproof_connectors.files.judging import Judged, judge
from callproof_formats.masking import Masker
from callproof_schemas import SEVERITIES, topics
from callproof_schemas.records import AnomalyRecord
from callproof_streams.engine.claims.model import ClaimExtractor
from callproof_streams.engine.policy import Policy

_COLUMNS = ("Conversation", "Message", "Severity", "Kind", "Reason", "Layer", "What happened")
_FIELDS = ("conversation_id", "message_index", "severity", "kind", "reason", "layer", "summary")


class _Finding(AnomalyRecord):
    source: str
    message_index: int | None


@click.command()
@files_argument
@setting(
    "--format",
    "output_format",
    type=click.Choice(["table", "json"]),
    default="table",
    help="json prints one anomaly a line.",
)
@setting(
    "--fail-on",
    type=click.Choice(SEVERITIES),
    help="Exit with 1 if an anomaly has this severity or a higher one.",
)
@policy_option
@extractor_option
@masker_options
def command(
    paths: tuple[Path, ...],
    output_format: str,
    fail_on: str | None,
    policy: Policy,
    extractor: ClaimExtractor | None,
    masker: Masker,
) -> None:
    """Judge transcript or event files, with no servers.

    Exits with 0 when the audit ran, 1 when --fail-on is met, and 2 for bad input.
    """
    files = InputFiles(paths)
    counts: Counter[str] = Counter()
    rows = []
    for judged in judge(files, masker=masker, policy=policy, extractor=extractor):
        counts.update(["conversations", *(record["type"] for record in judged.records)])
        counts["failed"] += sum(record.get("state") == "failed" for record in judged.records)
        for anomaly in _anomalies(judged):
            counts[anomaly["severity"]] += 1
            if output_format == "json":
                click.echo(json.dumps(anomaly))
            else:
                rows.append([anomaly.get(field) for field in _FIELDS])
    if rows:
        print_table(_COLUMNS, rows)
    click.echo(_summary(counts), err=True)
    files.fail_on_problems()
    if fail_on and any(counts[each] for each in SEVERITIES[SEVERITIES.index(fail_on) :]):
        raise click.exceptions.Exit(1)


def _anomalies(judged: Judged) -> list[_Finding]:
    found = [record for record in judged.records if record["type"] == "anomalies"]
    return [
        {
            "call_id": None,
            **anomaly,
            "conversation_id": judged.conversation_id,
            "source": judged.source,
            "message_index": _message_index(anomaly),
        }
        for anomaly in sorted(found, key=lambda each: (each["occurred_at"], each["id"]))
    ]


def _message_index(anomaly: AnomalyRecord) -> int | None:
    index = (anomaly.get("labels") or {}).get("attributes", {}).get("message_index", "")
    return int(index) if index.isdecimal() else None


def _summary(counts: Counter[str]) -> str:
    severities = ", ".join(f"{counts[each]:,} {each}" for each in reversed(SEVERITIES))
    return (
        f"Conversations: {counts['conversations']:,}. "
        f"Calls: {counts[topics.CALLS]:,} ({counts['failed']:,} failed). "
        f"Claims: {counts[topics.CLAIMS]:,}. "
        f"Anomalies: {counts[topics.ANOMALIES]:,} ({severities})."
    )
