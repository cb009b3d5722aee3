"""Inserts a batch, a column at a time. Writing it twice changes nothing that readers see."""

from typing import Any

from clickhouse_connect.driver import Client

from callproof_connectors.clickhouse.erasure import Erasures
from callproof_connectors.clickhouse.rows import SINK_TABLES, Row, rows_by_table
from callproof_connectors.clickhouse.schema import check_schema
from callproof_connectors.kafka.consuming import Batch
from callproof_schemas.limits import YEAR_2100_MICROS

# Batches are large already, and the commit that follows needs the rows to be on disk.
_INSERT_SETTINGS = {"async_insert": 0}
_ABSENT: dict[str, Any] = {"String": "", "LowCardinality": "", "Map": {}, "Array": []}


class Writer:
    """Every record that Avro can hold fits the tables, so a refusal is never a row's fault."""

    def __init__(self, client: Client) -> None:
        check_schema(client)
        self._client = client
        self._erasures = Erasures(client)
        self._columns = {table: _column_types(client, table) for table in SINK_TABLES}

    def write(self, batch: Batch) -> dict[str, int]:
        """Returns the number of rows written to each table. Raises `ClickHouseError`."""
        tables = self._erasures.screen(rows_by_table(batch))
        for table, rows in tables.items():
            if rows:
                self._insert(table, rows)
        self._erasures.screen(tables)
        return {table: len(rows) for table, rows in tables.items()}

    def _insert(self, table: str, rows: list[Row]) -> None:
        types = self._columns[table]
        self._client.insert(
            table,
            [_column(rows, name, kind) for name, kind in types.items()],
            list(types),
            column_type_names=list(types.values()),
            column_oriented=True,
            settings=_INSERT_SETTINGS,
        )


def _column_types(client: Client, table: str) -> dict[str, str]:
    # A column that an operator has added with a default is left to ClickHouse.
    columns = client.query(f"DESCRIBE {table}").result_rows
    return {name: kind for name, kind, default_kind, *_ in columns if not default_kind}


def _column(rows: list[Row], name: str, kind: str) -> list[Any]:
    absent = None if kind.startswith("Nullable") else _ABSENT.get(kind.partition("(")[0], 0)
    values = [absent if (value := row.get(name)) is None else value for row in rows]
    if "DateTime" in kind:
        # ClickHouse would take any time, and then fail the readers that convert it.
        return [value and min(max(value, 0), YEAR_2100_MICROS) for value in values]
    return values
