"""How to reach Kafka and the schema registry, for every process that does."""

import os
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, Self

SECURITY_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
SASL_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")

RECONNECT_BACKOFF_MAX_MS = 5_000
"""The longest an emitter waits between attempts to reach a broker."""

_YEAR_5000_SECONDS = 1e11
_TokenProvider = Callable[[], tuple[str, float]]


def _setting(default: str | None, about: str, *, secret: bool = False) -> Any:
    return field(default=default, repr=not secret, metadata={"help": about})


@dataclass(frozen=True, kw_only=True)
class KafkaSettings:
    """Each field is also a flag (`--topic-prefix`) and a variable (`CALLPROOF_TOPIC_PREFIX`)."""

    bootstrap_servers: str = _setting("127.0.0.1:9092", "Kafka brokers, as host:port,host:port.")
    topic_prefix: str = _setting("callproof.", "Put before every topic name.")
    security_protocol: str = _setting("PLAINTEXT", f"One of {', '.join(SECURITY_PROTOCOLS)}.")
    sasl_mechanism: str = _setting("PLAIN", f"One of {', '.join(SASL_MECHANISMS)}.")
    sasl_username: str | None = _setting(None, "SASL user.")
    sasl_password: str | None = _setting(None, "SASL password.", secret=True)
    sasl_token_provider: str | None = _setting(
        None, "For OAUTHBEARER: MODULE:NAME of a function that returns a token and its expiry."
    )
    ssl_ca_file: str | None = _setting(None, "PEM file of authorities to trust.")
    ssl_cert_file: str | None = _setting(None, "PEM client certificate, for mutual TLS.")
    ssl_key_file: str | None = _setting(None, "PEM key of that certificate.")
    registry_url: str | None = _setting(None, "Schema registry. Without it, none is used.")
    registry_username: str | None = _setting(None, "Schema registry user.")
    registry_password: str | None = _setting(None, "Schema registry password.", secret=True)

    def __post_init__(self) -> None:
        for name, allowed in (
            ("security_protocol", SECURITY_PROTOCOLS),
            ("sasl_mechanism", SASL_MECHANISMS),
        ):
            value = getattr(self, name).upper()
            if value not in allowed:
                raise ValueError(f"{name} must be one of {', '.join(allowed)}, not {value!r}")
            object.__setattr__(self, name, value)
        if self.uses_tokens:
            self._token_provider()
        elif self.uses_sasl and not (self.sasl_username and self.sasl_password):
            raise ValueError(f"{self.security_protocol} needs sasl_username and sasl_password")

    @classmethod
    def from_env(cls) -> Self:
        values = {each.name: os.environ.get(variable_for(each.name)) for each in fields(cls)}
        return cls(**{name: value for name, value in values.items() if value})

    @property
    def uses_sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")

    @property
    def uses_tokens(self) -> bool:
        return self.uses_sasl and self.sasl_mechanism == "OAUTHBEARER"

    def new_token(self) -> tuple[str, float]:
        """With its expiry, in epoch seconds."""
        token, expiry = self._token_provider()()
        # Amazon's signer gives milliseconds.
        return token, float(expiry / 1000 if expiry > _YEAR_5000_SECONDS else expiry)

    def _token_provider(self) -> _TokenProvider:
        if not self.sasl_token_provider:
            raise ValueError("OAUTHBEARER needs sasl_token_provider")
        try:
            provider: _TokenProvider = pkgutil.resolve_name(self.sasl_token_provider)
        except (ImportError, AttributeError, ValueError) as error:
            raise ValueError(f"cannot load {self.sasl_token_provider}: {error}") from error
        return provider

    def topic(self, name: str) -> str:
        return self.topic_prefix + name

    def client_config(self) -> dict[str, Any]:
        """What every confluent-kafka client needs."""
        config: dict[str, Any] = {
            "bootstrap.servers": self.bootstrap_servers,
            "security.protocol": self.security_protocol,
            "reconnect.backoff.max.ms": RECONNECT_BACKOFF_MAX_MS,
            "ssl.ca.location": self.ssl_ca_file,
            "ssl.certificate.location": self.ssl_cert_file,
            "ssl.key.location": self.ssl_key_file,
        }
        if self.uses_sasl:
            config["sasl.mechanism"] = self.sasl_mechanism
        if self.uses_tokens:
            config["oauth_cb"] = lambda _: self.new_token()
        elif self.uses_sasl:
            config["sasl.username"] = self.sasl_username
            config["sasl.password"] = self.sasl_password
        return {key: value for key, value in config.items() if value is not None}

    def producer_config(self) -> dict[str, Any]:
        return self.client_config() | {
            "enable.idempotence": True,
            "compression.type": "lz4",
            # librdkafka hashes with CRC32 by default; Java and aiokafka use murmur2.
            "partitioner": "murmur2_random",
        }


def variable_for(setting: str) -> str:
    return f"CALLPROOF_{setting.upper()}"
