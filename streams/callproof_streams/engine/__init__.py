"""Derives calls, claims and anomalies from events. No I/O, and no clock of its own."""

from callproof_streams.engine.engine import Engine, latest

__all__ = ["Engine", "latest"]
