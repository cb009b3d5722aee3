"""How to reach ClickHouse."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import clickhouse_connect
from clickhouse_connect.driver import Client
from clickhouse_connect.driver.exceptions import ClickHouseError


class StorageError(Exception):
    """ClickHouse cannot be used as it stands. The message says what to change."""


@dataclass(frozen=True, kw_only=True)
class ClickHouseSettings:
    """Each field is also a flag (`--clickhouse-url`) and a variable."""

    clickhouse_url: str = field(
        default="http://127.0.0.1:8123", metadata={"help": "ClickHouse's HTTP or HTTPS interface."}
    )
    clickhouse_folder: str | None = field(
        default=None, metadata={"help": "Keep the tables in this folder, with chDB, instead."}
    )
    clickhouse_database: str = field(default="callproof", metadata={"help": "Database name."})
    clickhouse_username: str = field(default="default", metadata={"help": "ClickHouse user."})
    clickhouse_password: str | None = field(
        default=None, repr=False, metadata={"help": "ClickHouse password."}
    )
    clickhouse_ca_file: str | None = field(
        default=None, metadata={"help": "PEM file of authorities to trust for ClickHouse."}
    )

    def __post_init__(self) -> None:
        url = urlsplit(self.clickhouse_url)
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise ValueError("clickhouse_url must look like http://host:8123 or https://host:8443")
        if url.username or url.path.strip("/") or url.query:
            raise ValueError(
                "clickhouse_url takes a host and port only. Use clickhouse_username, "
                "clickhouse_password and clickhouse_database for the rest."
            )
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", self.clickhouse_database):
            raise ValueError("clickhouse_database must be letters, digits and underscores")


def connect(settings: ClickHouseSettings) -> Client:
    """The client returns aware times in UTC. The database need not exist yet."""
    folder = settings.clickhouse_folder
    client = _open_folder(folder) if folder else _open_server(settings)
    client.database = settings.clickhouse_database
    return client


def _open_folder(folder: str) -> Client:
    try:
        Path(folder).mkdir(mode=0o700, parents=True, exist_ok=True)
        return clickhouse_connect.get_client(interface="chdb", path=folder, tz_mode="aware")
    except ImportError as error:
        raise StorageError("a ClickHouse folder needs chDB: install callproof[embedded]") from error
    except (ClickHouseError, OSError) as error:
        raise StorageError(
            f"cannot open {folder}, which one process can use at a time: {error}"
        ) from error


def _open_server(settings: ClickHouseSettings) -> Client:
    url = urlsplit(settings.clickhouse_url)
    try:
        return clickhouse_connect.get_client(
            interface=url.scheme,
            host=url.hostname,
            port=url.port,
            username=settings.clickhouse_username,
            password=settings.clickhouse_password or "",
            ca_cert=settings.clickhouse_ca_file,
            tz_mode="aware",
            # A session runs one query at a time, and stays locked after a timeout.
            autogenerate_session_id=False,
            # The driver tries twice, and Kafka drops a sink that is silent for five minutes.
            send_receive_timeout=60,
        )
    except ClickHouseError as error:
        raise StorageError(
            f"cannot use ClickHouse at {settings.clickhouse_url}: {error}"
        ) from error
