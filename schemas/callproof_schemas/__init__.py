"""The contract between Callproof's parts: topics, Avro schemas, typed records and the codec."""

from typing import Any

Record = dict[str, Any]
"""One record as its Avro schema lays it out, plus `type`, the name of its topic."""

SEVERITIES = ("info", "warning", "critical")
"""Lowest first."""
