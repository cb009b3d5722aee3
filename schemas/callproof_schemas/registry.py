"""The schema registry, with its failures sorted into "retry" and "never"."""

import json
import os
import ssl
import tempfile
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

import certifi
from confluent_kafka import schema_registry

from callproof_schemas.catalog import Schema, current_schema
from callproof_schemas.errors import RegistryError, UnreadableRecordError
from callproof_schemas.settings import KafkaSettings

_TIMEOUT_SECONDS = 5


class Registry:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        # Callers retry, each in its own way.
        config = {"url": settings.registry_url, "timeout": _TIMEOUT_SECONDS, "max.retries": 0}
        if settings.registry_username:
            config["basic.auth.user.info"] = (
                f"{settings.registry_username}:{settings.registry_password or ''}"
            )
        with tempfile.NamedTemporaryFile() as authorities:
            if settings.ssl_ca_file:
                # Beside the usual ones: a private Kafka may have a hosted registry.
                usual = os.environ.get("SSL_CERT_FILE") or certifi.where()
                for path in (settings.ssl_ca_file, usual):
                    authorities.write(Path(path).read_bytes() + b"\n")
                authorities.flush()
                config["ssl.ca.location"] = authorities.name
            if settings.ssl_cert_file:
                config["ssl.certificate.location"] = settings.ssl_cert_file
                config["ssl.key.location"] = settings.ssl_key_file
            self._client = schema_registry.SchemaRegistryClient(config)
        # Python 3.13 would refuse a private authority that librdkafka accepts. No setting says so.
        self._client._rest_client.verify.verify_flags &= ~ssl.VERIFY_X509_STRICT

    def register(self, topic: str) -> int:
        """The id of the topic's current schema. A key that may only read finds a known one."""
        schema = schema_registry.Schema(json.dumps(current_schema(topic)), "AVRO")
        try:
            with suppress(schema_registry.SchemaRegistryError):
                if known := self._client.lookup_schema(self._subject(topic), schema).schema_id:
                    return known
            return self._client.register_schema(self._subject(topic), schema)
        except Exception as error:  # A connection error comes from the client's HTTP library.
            raise RegistryError(f"cannot register {self._subject(topic)}: {error}") from error

    def require_full_compatibility(self, topic: str) -> None:
        try:
            self._client.set_compatibility(self._subject(topic), "FULL_TRANSITIVE")
        except Exception as error:
            raise RegistryError(f"cannot configure {self._subject(topic)}: {error}") from error

    def schema(self, schema_id: int) -> Schema:
        try:
            found = self._client.get_schema(schema_id)
        except Exception as error:
            if _is_unknown_schema(error):
                raise UnreadableRecordError(
                    "unknown_schema", f"the registry has no schema {schema_id}"
                ) from error
            raise RegistryError(f"cannot fetch schema {schema_id}: {error}") from error
        schema: Schema = json.loads(found.schema_str or "")
        return schema

    def _subject(self, topic: str) -> str:
        return f"{self._settings.topic(topic)}-value"


def _is_unknown_schema(error: Exception) -> bool:
    # A bare 404 is a wrong URL or a proxy, and must not send good records to the dead letters.
    return (
        isinstance(error, schema_registry.SchemaRegistryError)
        and error.http_status_code == HTTPStatus.NOT_FOUND
        and error.error_code == 40403
    )
