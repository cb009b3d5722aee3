"""Numbered migrations.

ClickHouse has no transactions for DDL, so every statement in `migrations/` must be safe to run
again: a migration that was interrupted starts over. A released migration never changes.
"""

from importlib.resources import files
from typing import NamedTuple

from clickhouse_connect.driver import Client
from clickhouse_connect.driver.binding import quote_identifier

from callproof_connectors.clickhouse.connection import StorageError
from callproof_connectors.clickhouse.retention import Retention, apply_retention, choose_retention


class Migration(NamedTuple):
    number: int
    name: str
    statements: list[str]


class Migrated(NamedTuple):
    applied: list[str]
    retention: Retention


def migrations() -> list[Migration]:
    return sorted(
        Migration(
            int(path.name.partition("_")[0]),
            path.name.removesuffix(".sql"),
            path.read_text(encoding="utf-8").strip().removesuffix(";").split(";\n"),
        )
        for path in (files(__package__) / "migrations").iterdir()
    )


def migrate(
    client: Client, *, identifier_days: int | None = None, content_days: int | None = None
) -> Migrated:
    """Brings the client's database up to date. A TTL that is not given stays as it is.

    Raises `ValueError` for TTLs that make no sense, and `StorageError` for a newer database.
    """
    _create_database(client)
    version = _version(client)
    client.command(
        "CREATE TABLE IF NOT EXISTS migrations"
        " (number UInt32, name String, applied_at DateTime('UTC') DEFAULT now())"
        " ENGINE = MergeTree ORDER BY number"
    )
    pending = [each for each in migrations() if each.number > version]
    for migration in pending:
        for statement in migration.statements:
            client.command(statement)
        client.insert("migrations", [(migration.number, migration.name)], ["number", "name"])
    retention = choose_retention(client, identifier_days, content_days)
    apply_retention(client, retention, migrations()[-1].number)
    return Migrated([each.name for each in pending], retention)


def check_schema(client: Client) -> None:
    """Raises `StorageError` unless the tables are those of this release."""
    version, wanted = _version(client), migrations()[-1].number
    if version < wanted:
        raise StorageError(
            f"database {client.database} is at migration {version} of {wanted}. "
            "Run `callproof migrate`."
        )


def _create_database(client: Client) -> None:
    # A user who was given a database need not have the right to create one.
    if not _exists(client, "DATABASE"):
        _outside_database(client, f"CREATE DATABASE IF NOT EXISTS {_database(client)}")


def _version(client: Client) -> int:
    if not _exists(client, "TABLE", ".migrations"):
        return 0
    version: int = client.query("SELECT max(number) FROM migrations").result_rows[0][0]
    if version > (known := migrations()[-1].number):
        raise StorageError(
            f"database {client.database} is at migration {version}, and this release knows "
            f"only {known}. Upgrade Callproof."
        )
    return version


def _exists(client: Client, kind: str, member: str = "") -> bool:
    return _outside_database(client, f"EXISTS {kind} {_database(client)}{member}") == 1


def _outside_database(client: Client, statement: str) -> object:
    return client.command(statement, use_database=False)


def _database(client: Client) -> str:
    return quote_identifier(client.database or "default")
