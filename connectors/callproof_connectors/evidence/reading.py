"""Runs a query. Users' values go in as parameters, never into its text."""

from typing import Any

from clickhouse_connect.driver import Client

Row = dict[str, Any]

_LIMITS = {"max_execution_time": 20}


def select(client: Client, query: str, **parameters: object) -> list[Row]:
    return list(client.query(query, parameters, settings=_LIMITS).named_results())
