"""The contract between Callproof's parts: topics, Avro schemas, models and the wire codec."""

from typing import Any

Record = dict[str, Any]
"""One record as its Avro schema lays it out, plus `type`, the name of its topic."""
