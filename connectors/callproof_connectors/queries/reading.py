"""Runs a query. Users' values go in as parameters, never into its text."""

from typing import Any

from clickhouse_connect.driver import Client

from callproof_connectors.alerts.signals import CANARY_AGENT

Row = dict[str, Any]

IN_CONVERSATION = "conversation_id = {conversation:String}"
NOT_CANARY = f"agent != '{CANARY_AGENT}'"


def select(client: Client, query: str, **parameters: object) -> list[Row]:
    return list(client.query(query, parameters).named_results())
