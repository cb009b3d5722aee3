"""An engine that can be restarted from the state that it gave."""

import sqlite3

from callproof_streams.engine import Engine
from callproof_streams.engine.policy import Policy
from callproof_streams.sqlite_store import SqliteStore


def durable_engine(state=(), policy=None, **options):
    store = SqliteStore(sqlite3.connect(":memory:"), (policy or Policy()).timing)
    store.write(dict(state).items())
    store.check_whole()
    return Engine(policy, store=store, **options)
