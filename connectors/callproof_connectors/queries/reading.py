"""Runs a query. Users' values go in as parameters, never into its text."""

from typing import Any

from clickhouse_connect.driver import Client

from callproof_connectors.alerts.signals import CANARY_AGENT

Row = dict[str, Any]

IN_CONVERSATION = "conversation_id = {conversation:String}"
REQUEST = "coalesce({request:Nullable(String)}, request_id)"
IN_SCOPE = f"{IN_CONVERSATION} AND request_id = {REQUEST}"
"""The conversation, or the one request of it that is given."""
NOT_CANARY = f"agent != '{CANARY_AGENT}'"
TRIAGED = """
    LEFT JOIN (
        SELECT conversation_id, anomaly_id AS id, mark, note, rule, received_at AS marked_at
        FROM triage WHERE mark != 'none') AS marks
    USING (conversation_id, id)
"""
"""Follows a view of anomalies. `mark` is empty on one that has none."""


def recent(view: str, join: str = "") -> str:
    """A view's rows from the parameter `since` on, but for the canary's. It ends in a WHERE."""
    return f"{view}_since(since = {{since:UInt32}}) AS recent {join} WHERE {NOT_CANARY}"


def select(client: Client, query: str, **parameters: object) -> list[Row]:
    return list(client.query(query, parameters).named_results())


def select_unlogged(client: Client, query: str, **parameters: object) -> list[Row]:
    """For what someone typed, which may name a person: the query log is beyond `erase`."""
    # A read-only user may not change the setting.
    settings = {} if client.server_settings["log_queries"].readonly else {"log_queries": 0}
    return list(client.query(query, parameters, settings).named_results())
