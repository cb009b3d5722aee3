"""Records to bytes and back.

Writes Confluent framing when a registry is configured, and Avro single-object encoding when
not. Reads both.
"""

from functools import cache, partial
from io import BytesIO
from typing import TYPE_CHECKING, Any, cast

import fastavro
from fastavro.schema import fingerprint, to_parsing_canonical_form

from callproof_schemas import topics
from callproof_schemas.catalog import Schema, current_schema, schema_versions
from callproof_schemas.decoder import Decoder, compile_decoder
from callproof_schemas.encoder import Encoder, compile_encoder
from callproof_schemas.errors import UnreadableRecordError
from callproof_schemas.limits import MAX_EVENT_BYTES, check_event
from callproof_schemas.records import AnyRecord, Event
from callproof_schemas.settings import KafkaSettings

if TYPE_CHECKING:
    from callproof_schemas.registry import Registry

_CONFLUENT_MAGIC = b"\x00"
_CONFLUENT_HEADER_BYTES = 5
_SINGLE_OBJECT_MAGIC = b"\xc3\x01"
_SINGLE_OBJECT_HEADER_BYTES = 10


class Codec:
    """Timestamps are integers of microseconds on both sides."""

    def __init__(self, settings: KafkaSettings | None = None) -> None:
        self._registry: Registry | None = None
        if settings and settings.registry_url:
            # Its HTTP client is slow to import, and most agents need none.
            from callproof_schemas import registry

            self._registry = registry.Registry(settings)
        self._headers: dict[str, bytes] = {}
        self._readings: dict[tuple[str, bytes], Decoder] = {}

    def encode(self, record: AnyRecord) -> bytes:
        """Fields that have a default may be left out. Raises `RegistryError`."""
        topic = record["type"]
        return _own_encoder(topic)(record, self._headers.get(topic) or self._new_header(topic))

    def decode(self, topic: str, payload: bytes | None) -> AnyRecord:
        """Raises `UnreadableRecordError`, or `RegistryError` where a retry may succeed."""
        if not payload:
            raise UnreadableRecordError("not_avro", "the record has no value")
        if len(payload) > MAX_EVENT_BYTES:
            raise UnreadableRecordError(
                "oversized", f"{len(payload)} bytes, and the limit is {MAX_EVENT_BYTES}"
            )
        header = payload[: _SINGLE_OBJECT_HEADER_BYTES if payload[0] else _CONFLUENT_HEADER_BYTES]
        read = self._readings.get((topic, header)) or self._new_reading(topic, header)
        try:
            record, end = read(payload, len(header))
        except Exception as error:  # Bad bytes surface as a dozen built-in types.
            raise UnreadableRecordError(
                "malformed", f"does not match its schema ({type(error).__name__})"
            ) from error
        if end != len(payload):
            cause = (
                "bytes are left over after the record" if end < len(payload) else "it is cut short"
            )
            raise UnreadableRecordError("malformed", cause)
        record["type"] = topic
        if topic in topics.INPUTS:
            check_event(record, len(payload))
        return cast(AnyRecord, record)

    def decode_event(self, topic: str, payload: bytes | None) -> Event:
        """`decode` for one of the input topics."""
        return cast(Event, self.decode(topic, payload))

    def _new_header(self, topic: str) -> bytes:
        if self._registry:
            header = _CONFLUENT_MAGIC + self._registry.register(topic).to_bytes(4, "big")
        else:
            header = single_object_header(current_schema(topic))
        self._headers[topic] = header
        return header

    def _new_reading(self, topic: str, header: bytes) -> Decoder:
        try:
            writer = _parse(self._writer_schema(topic, header))
        except UnreadableRecordError:
            raise
        except (ValueError, fastavro.schema.SchemaParseException) as error:
            raise UnreadableRecordError("unknown_schema", "its schema is not Avro") from error
        ours = _parsed_current(topic)
        same = to_parsing_canonical_form(writer) == to_parsing_canonical_form(ours)
        reading = _own_decoder(topic) if same else partial(_resolve, writer, ours)
        self._readings[topic, header] = reading
        return reading

    def _writer_schema(self, topic: str, header: bytes) -> Schema:
        if len(header) == _SINGLE_OBJECT_HEADER_BYTES and header.startswith(_SINGLE_OBJECT_MAGIC):
            if schema := _schemas_by_header(topic).get(header):
                return schema
            raise UnreadableRecordError(
                "unknown_schema",
                f"fingerprint {header[2:].hex()} is no {topic} schema of this release",
            )
        if len(header) == _CONFLUENT_HEADER_BYTES and header.startswith(_CONFLUENT_MAGIC):
            if self._registry:
                return self._registry.schema(int.from_bytes(header[1:], "big"))
            raise UnreadableRecordError(
                "unknown_schema", "it names a registry schema, and no registry is configured"
            )
        raise UnreadableRecordError(
            "not_avro", "it has neither Confluent framing nor single-object encoding"
        )


@cache
def _own_encoder(topic: str) -> Encoder:
    return compile_encoder(_without_logical_types(current_schema(topic)))


@cache
def _own_decoder(topic: str) -> Decoder:
    return compile_decoder(_without_logical_types(current_schema(topic)))


def _resolve(writer: Schema, ours: Schema, payload: bytes, at: int) -> tuple[Any, int]:
    buffer = BytesIO(payload)
    buffer.seek(at)
    return fastavro.schemaless_reader(buffer, writer, ours), buffer.tell()


def single_object_header(schema: Schema) -> bytes:
    digest = fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO")
    return _SINGLE_OBJECT_MAGIC + bytes.fromhex(digest)


@cache
def _schemas_by_header(topic: str) -> dict[bytes, Schema]:
    return {single_object_header(schema): schema for schema in schema_versions(topic)}


@cache
def _parsed_current(topic: str) -> Schema:
    return _parse(current_schema(topic))


def _parse(schema: Schema) -> Schema:
    return cast(Schema, fastavro.parse_schema(_without_logical_types(schema)))


def _without_logical_types(node: Any) -> Any:
    # Building a datetime costs as much as three other fields, and nothing here wants one.
    if isinstance(node, list):
        return [_without_logical_types(item) for item in node]
    if not isinstance(node, dict):
        return node
    if "logicalType" in node and isinstance(node.get("type"), str) and "name" not in node:
        return node["type"]
    return {key: _without_logical_types(value) for key, value in node.items()}
