"""`callproof audit`."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import get_args

import click

from callproof_cli.errors import BadInputError
from callproof_cli.input_files import InputFiles, files_argument
from callproof_cli.masking import masker_options
from callproof_cli.options import extractor_option, policy_option, setting
from callproof_cli.terminal import print_table
from callproof_connectors.files.judging import Judged, judge
from callproof_formats.masking import Masker
from callproof_schemas import SEVERITIES, VERDICTS, topics
from callproof_schemas.records import AnomalyRecord, Result
from callproof_streams.engine.claims.model import ClaimExtractor
from callproof_streams.engine.completion import REASONS, Status, reason_of_conversation
from callproof_streams.engine.policy import Policy

_COLUMNS = {
    "anomalies": {
        "conversation_id": "Conversation",
        "message_index": "Message",
        **{name: name.title() for name in ("severity", "kind", "reason", "layer")},
        "summary": "What happened",
    },
    "completion": {"conversation_id": "Conversation", "status": "Status", "reason": "Reason"},
}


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
    help="json prints one object a line.",
)
@setting(
    "--fail-on",
    type=click.Choice(SEVERITIES),
    help="Exit with 1 if an anomaly has this severity or a higher one.",
)
@setting(
    "--list",
    "listed",
    type=click.Choice(["anomalies", "completion"]),
    default="anomalies",
    help="completion says of each conversation whether its work is done.",
)
@policy_option
@extractor_option
@masker_options
def command(
    paths: tuple[Path, ...],
    output_format: str,
    fail_on: str | None,
    listed: str,
    policy: Policy,
    extractor: ClaimExtractor | None,
    masker: Masker,
) -> None:
    """Judge logs, traces, transcripts or events, with no servers.

    FILE is a file, which may be gzipped, a folder, or - for standard input.

    Exits with 0 when the audit ran, 1 when --fail-on is met, and 2 for bad input.
    """
    files = InputFiles(paths)
    counts: Counter[str] = Counter()
    formats: dict[str, None] = {}
    rows = []
    for judged in judge(files, masker=masker, policy=policy, extractor=extractor):
        counts.update(["conversations", *map(_counted_as, judged.records)])
        calls = [each for each in judged.records if _counted_as(each) == topics.CALLS]
        counts["failed"] += sum(each.get("state") == "failed" for each in calls)
        counts.update(each["verdict"] for each in judged.records if each["type"] == "claims")
        formats[judged.format] = None
        anomalies, completion = _anomalies(judged), _completion(judged)
        counts.update([f"status {completion['status']}", *(each["severity"] for each in anomalies)])
        entries: Sequence[Mapping[str, object]] = (
            anomalies if listed == "anomalies" else [completion]
        )
        for entry in entries:
            if output_format == "json":
                click.echo(json.dumps(entry))
            else:
                rows.append([entry.get(field) for field in _COLUMNS[listed]])
    if rows:
        print_table([*_COLUMNS[listed].values()], rows)
    if formats or files.passed_over:
        click.echo(_summary(counts, [*formats], files.passed_over), err=True)
    files.fail_on_problems()
    if not formats:
        raise BadInputError("no log was found")
    if fail_on and any(counts[each] for each in SEVERITIES[SEVERITIES.index(fail_on) :]):
        raise click.exceptions.Exit(1)


def _counted_as(record: Result) -> str:
    attributes = (record.get("labels") or {}).get("attributes", {})
    return (
        "delegated"
        if record["type"] == "calls" and "delegated_by" in attributes
        else record["type"]
    )


def _completion(judged: Judged) -> dict[str, object]:
    turns = [each for each in judged.records if each["type"] == "turns"]
    turns.sort(key=lambda each: each["occurred_at"])
    reason = reason_of_conversation((each["reason"], each["lasting"]) for each in turns)
    status = REASONS[reason].status
    return {
        "conversation_id": judged.conversation_id,
        "done": status == "done",
        "status": status,
        "reason": reason,
    }


def _anomalies(judged: Judged) -> list[_Finding]:
    found = [record for record in judged.records if record["type"] == "anomalies"]
    return [
        {
            "call_id": None,
            **anomaly,
            "conversation_id": judged.conversation_id,
            "source": judged.sources.get(next(iter(anomaly["evidence"]), ""), ""),
            "message_index": _message_index(anomaly),
        }
        for anomaly in sorted(found, key=lambda each: (each["occurred_at"], each["id"]))
    ]


def _message_index(anomaly: AnomalyRecord) -> int | None:
    index = (anomaly.get("labels") or {}).get("attributes", {}).get("message_index", "")
    return int(index) if index.isdecimal() else None


def _summary(counts: Counter[str], formats: list[str], passed_over: int) -> str:
    verdicts = ", ".join(f"{counts[each]:,} {each.replace('_', ' ')}" for each in VERDICTS)
    severities = ", ".join(f"{counts[each]:,} {each}" for each in reversed(SEVERITIES))
    statuses = ", ".join(
        f"{counts[f'status {each}']:,} {each.replace('_', ' ')}" for each in get_args(Status)
    )
    return (
        f"Format: {', '.join(formats) or 'none'}. "
        + f"Files that are not logs: {passed_over:,}. " * bool(passed_over)
        + f"Conversations: {counts['conversations']:,}. "
        f"Calls: {counts[topics.CALLS]:,} ({counts['failed']:,} failed). "
        + f"Sub-agents' calls: {counts['delegated']:,}. "
        * bool(counts["delegated"])
        + f"Claims: {counts[topics.CLAIMS]:,} ({verdicts}). "
        f"Anomalies: {counts[topics.ANOMALIES]:,} ({severities}). "
        f"Completion: {statuses}."
    )
