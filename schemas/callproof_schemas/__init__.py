"""The contract between Callproof's parts: topics, Avro schemas, typed records and the codec."""

SEVERITIES = ("info", "warning", "critical")
"""Lowest first."""
VERDICTS = ("verified", "supported", "unsupported", "not_checkable")
