"""A timeline as text, for `callproof show` and the demo."""

from collections.abc import Iterator
from datetime import datetime

from rich.console import Console
from rich.table import Table
from rich.text import Text

from callproof_cli.terminal import printable
from callproof_connectors.queries.reading import Row
from callproof_connectors.queries.timeline import CallEntry, Message, Timeline, Turn
from callproof_connectors.queries.tones import tone_of

_STYLES = {"good": "green", "bad": "red", "doubt": "yellow", "busy": "blue", "plain": ""}
_PIPED_WIDTH = 120

_Line = tuple[datetime | None, str, str, str]
"""Time, stage, status and what happened."""


def print_timeline(timeline: Timeline) -> None:
    table = Table.grid(padding=(0, 2))
    for style in ("dim", "bold", ""):
        table.add_column(style=style, no_wrap=True)
    table.add_column(overflow="fold")
    for turn in timeline.turns:
        table.add_row()
        for at, stage, status, what in _turn_lines(turn):
            table.add_row(
                f"{at:%H:%M:%S.%f}"[:-3] if at else "",
                stage,
                Text(printable(status), _STYLES[tone_of(status)]),
                Text(printable(what)),
            )
    labels = [f"{name} {value}" for name, value in timeline.labels.items()]
    about = ", ".join([*labels, f"{timeline.turns[0].at:%Y-%m-%d} UTC"])
    console = Console()
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    console.print(Text(printable(f"Conversation {timeline.conversation_id}"), "bold"))
    console.print(Text(printable(about), "dim"))
    console.print(table, "")


def _turn_lines(turn: Turn) -> Iterator[_Line]:
    yield turn.at, "user", "", turn.user_request or f"(request {turn.request_id})"
    for entry in turn.entries:
        yield from _call_lines(entry) if isinstance(entry, CallEntry) else _message_lines(entry)
        yield from _anomaly_lines(entry.anomalies)
    yield from _anomaly_lines(turn.anomalies)


def _call_lines(call: CallEntry) -> Iterator[_Line]:
    for step in call.steps:
        what = " ".join(filter(None, [call.tool, step.content]))
        yield step.at, step.stage, step.status, "; ".join([what, *step.notes])
    if call.state != call.steps[-1].status:
        yield None, "call", call.state, call.tool


def _message_lines(message: Message) -> Iterator[_Line]:
    yield message.at, "agent", "", " ".join(filter(None, [message.text, message.note]))
    for claim in message.claims:
        record = claim.record
        evidence = [f"{call['tool']}: {call['state']}" for call in claim.evidence]
        compared = record["observed"] and "expected {expected}, observed {observed}".format_map(
            record
        )
        because = "; ".join(filter(None, [record["reason"], compared, *evidence]))
        quoted = f'"{record["text"]}" ' if record["text"] else ""
        yield None, "claim", record["verdict"], f"{quoted}({because})"


def _anomaly_lines(anomalies: list[Row]) -> Iterator[_Line]:
    for anomaly in anomalies:
        status = anomaly["severity"] if anomaly["status"] == "open" else anomaly["status"]
        headline = "{kind} ({reason}). Layer: {layer}. Owner: {owner}.".format_map(anomaly)
        yield None, "anomaly", status, headline
        yield None, "", "", f"{anomaly['summary']} {anomaly['advice']}".strip()
