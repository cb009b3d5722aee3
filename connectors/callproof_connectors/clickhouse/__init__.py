"""Events and verdicts in ClickHouse, on a server or in a chDB folder.

    client = connect(ClickHouseSettings(clickhouse_folder="data"))
    migrate(client)
    Sink(kafka, client).run(stop)

A chDB folder belongs to one process. Give each of its threads a client of its own.
"""

from callproof_connectors.clickhouse.connection import ClickHouseSettings, StorageError, connect
from callproof_connectors.clickhouse.erasure import erase
from callproof_connectors.clickhouse.schema import check_schema, migrate
from callproof_connectors.clickhouse.sink import Sink

__all__ = [
    "ClickHouseSettings",
    "Sink",
    "StorageError",
    "check_schema",
    "connect",
    "erase",
    "migrate",
]
