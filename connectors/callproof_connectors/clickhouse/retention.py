"""How long rows stay, and how long the text in them does."""

from dataclasses import dataclass

from clickhouse_connect.driver import Client

from callproof_connectors.clickhouse.rows import TABLES

MAX_DAYS = 3650


@dataclass(frozen=True)
class Retention:
    identifier_days: int = 90
    content_days: int = 30

    def __post_init__(self) -> None:
        if not 1 <= self.content_days <= self.identifier_days <= MAX_DAYS:
            raise ValueError(
                f"content ({self.content_days} days) cannot be kept longer than identifiers "
                f"({self.identifier_days} days), and both must be from 1 to {MAX_DAYS} days"
            )


def choose_retention(
    client: Client, identifier_days: int | None, content_days: int | None
) -> Retention:
    current, _ = _recorded(client)
    if identifier_days is None:
        identifier_days = current.identifier_days
    if content_days is None:
        content_days = min(current.content_days, identifier_days)
    return Retention(identifier_days, content_days)


def apply_retention(client: Client, retention: Retention, migration: int) -> None:
    """Changes nothing if it is in force: a new TTL makes ClickHouse rewrite the tables."""
    if _recorded(client) == (retention, migration):
        return
    # Recorded first, so that the next run finishes a change that was interrupted.
    _record(client, retention, 0)
    for table in TABLES:
        content = client.query(
            "SELECT name, type FROM system.columns WHERE database = currentDatabase()"
            " AND table = {table:String} AND comment = 'content'",
            {"table": table},
        ).result_rows
        changes = [
            f"MODIFY COLUMN {name} {kind} TTL {_after(retention.content_days)}"
            for name, kind in content
        ]
        changes.append(f"MODIFY TTL {_after(retention.identifier_days)}")
        # Existing rows follow in the background, however long that takes.
        client.command(f"ALTER TABLE {table} {', '.join(changes)}", settings={"alter_sync": 0})
    _record(client, retention, migration)


def _after(days: int) -> str:
    # By Kafka's clock: an agent's may be years out.
    return f"toDateTime(received_at) + INTERVAL {days} DAY"


def _recorded(client: Client) -> tuple[Retention, int]:
    rows = client.query(
        "SELECT identifier_days, content_days, applied_to FROM retention"
        " ORDER BY set_at DESC LIMIT 1"
    ).result_rows
    return (Retention(*rows[0][:2]), rows[0][2]) if rows else (Retention(), 0)


def _record(client: Client, retention: Retention, applied_to: int) -> None:
    client.insert(
        "retention",
        [(retention.identifier_days, retention.content_days, applied_to)],
        ["identifier_days", "content_days", "applied_to"],
    )
