"""Reads and marks one anomaly, for the pages and the API."""

import re

from aiohttp import web
from clickhouse_connect.driver.exceptions import ClickHouseError

from callproof_connectors.clickhouse.triage import write_mark
from callproof_connectors.queries.lists import read_anomaly
from callproof_connectors.queries.reading import Row
from callproof_connectors.queries.typed import stored_id
from callproof_connectors.web.filters import Marking, OneAnomaly
from callproof_connectors.web.routing import Store

# ClickHouse's READONLY and ACCESS_DENIED.
_MAY_NOT_WRITE = re.compile(r"code:? (?:164|497)\b|is unknown or readonly", re.IGNORECASE)


def find(store: Store, asked: OneAnomaly) -> Row:
    name = stored_id(store.client, store.masker, asked.conversation_id)
    if (found := read_anomaly(store.client, name, asked.anomaly_id)) is None:
        raise web.HTTPNotFound(text="no such anomaly is stored")
    return found


def mark(store: Store, asked: Marking) -> None:
    name, note = find(store, asked)["conversation_id"], store.masker.text(asked.note)
    try:
        write_mark(store.client, name, asked.anomaly_id, asked.mark, note)
    except ClickHouseError as error:
        if _MAY_NOT_WRITE.search(str(error)):
            raise web.HTTPForbidden(
                text="this ClickHouse user may not write stored_triage"
            ) from error
        raise
