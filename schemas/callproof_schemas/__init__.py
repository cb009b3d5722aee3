"""The contract between Callproof's parts: topics, Avro schemas, typed records and the codec."""

SEVERITIES = ("info", "warning", "critical")
"""Lowest first."""
