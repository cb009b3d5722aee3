from typing import NamedTuple


class Message(NamedTuple):
    """Stands in for a record that aiokafka has fetched."""

    offset: int
    timestamp: int
    key: bytes | None = b"key"
    value: bytes | None = b"value"
