"""Sets Kafka up for Callproof, and says clearly what is wrong where it is not."""

import time
from collections import defaultdict
from collections.abc import Collection
from concurrent.futures import Future
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import (  # type: ignore[attr-defined]  # It has no __all__.
    AdminClient,
    ConfigResource,
    ConfigSource,
    ResourceType,
)
from confluent_kafka.cimpl import NewTopic

from callproof_schemas import topics
from callproof_schemas.errors import RegistryError
from callproof_schemas.settings import KafkaSettings

DEFAULT_PARTITIONS = 6
DEFAULT_RETENTION_DAYS = 7
CONNECT_TIMEOUT_SECONDS = 20

_REQUEST_TIMEOUT_SECONDS = 60
_BROKER_DEFAULT = -1
_ALL_TOPICS = (*topics.INPUTS, *topics.OUTPUTS, topics.STATE)
# Verdicts are wrong, or state is lost, under any other value. Retention is the operator's choice.
_BROKER_TIME = {"message.timestamp.type": "LogAppendTime"}
_REQUIRED_CONFIG = {
    **dict.fromkeys(topics.INPUTS, _BROKER_TIME),
    # A worker reads the broker's clock off its own checkpoints.
    topics.STATE: {"cleanup.policy": "compact"} | _BROKER_TIME,
}


class SetupError(Exception):
    """Kafka or the registry cannot be used as it stands. The message says what to change."""


def check_connection(settings: KafkaSettings, *, timeout: float = CONNECT_TIMEOUT_SECONDS) -> None:
    """Raises `SetupError`: at once for a refused login or TLS, after `timeout` for silence."""
    _connect(settings, timeout)


def check_topics(settings: KafkaSettings, used: Collection[str] = _ALL_TOPICS) -> int:
    """Checks the connection too. Returns the number of partitions, or raises `SetupError`.

    Only the user of the state topic, whose verdicts rest on them, needs to see their settings.
    """
    admin = _connect(settings)
    counts = {name: n for name, n in _partition_counts(admin, settings).items() if name in used}
    if topics.TURNS in used and topics.TURNS not in counts and topics.CALLS in counts:
        _create_like(admin, settings, topics.TURNS, topics.CALLS)
        counts[topics.TURNS] = counts[topics.CALLS]
    if missing := [settings.topic(name) for name in used if name not in counts]:
        raise SetupError(
            f"these topics do not exist, or this user may not see them: {', '.join(missing)}. "
            "Run `callproof topics create`."
        )
    if topics.STATE in used:
        _check_config(admin, settings)
    return _common_count(settings, counts)


def create_topics(
    settings: KafkaSettings,
    *,
    partitions: int | None = None,
    replication_factor: int | None = None,
    retention_days: int = DEFAULT_RETENTION_DAYS,
) -> list[str]:
    """Creates the topics that are missing and returns their names. Changes none that exists."""
    admin = _connect(settings)
    existing = _partition_counts(admin, settings)
    count = _common_count(settings, existing) if existing else partitions or DEFAULT_PARTITIONS
    if partitions not in (None, count):
        raise SetupError(
            f"the topics exist with {count} partitions, not {partitions}. Changing the count "
            "would split conversations: create a new set under another --topic-prefix."
        )
    wanted = [each for each in topics.declared_topics(retention_days) if each.name not in existing]

    def create(name: str, config: dict[str, str]) -> "Future[Any]":
        config = config | _REQUIRED_CONFIG.get(name, {})
        topic = NewTopic(
            settings.topic(name), count, replication_factor or _BROKER_DEFAULT, config=config
        )
        request: Future[Any] = admin.create_topics([topic])[settings.topic(name)]
        return request

    created = []
    for each, request in [(each, create(each.name, each.config)) for each in wanted]:
        if _refuses_config(request):
            # A managed Kafka may keep segments to itself.
            own = {
                key: value for key, value in each.config.items() if not key.startswith("segment.")
            }
            request = create(each.name, own)
        created += [settings.topic(each.name)] * _was_created(settings.topic(each.name), request)
    # Brokers learn of a new topic a moment after the controller has made it.
    deadline = time.monotonic() + _REQUEST_TIMEOUT_SECONDS
    while True:
        try:
            check_topics(settings)
        except SetupError:
            if not wanted or existing or time.monotonic() > deadline:
                raise
            time.sleep(0.1)
        else:
            return created


def register_schemas(settings: KafkaSettings) -> dict[str, int]:
    """Returns the schema id of each topic: none if no registry is configured."""
    if not settings.registry_url:
        return {}
    # Its HTTP client is slow to import, and every service imports this module.
    from callproof_schemas.registry import Registry

    registry = Registry(settings)
    ids = {}
    try:
        for name in (*topics.INPUTS, *topics.OUTPUTS):
            ids[settings.topic(name)] = registry.register(name)
            registry.require_full_compatibility(name)
    except RegistryError as error:
        raise SetupError(f"schema registry: {error}") from error
    return ids


def _create_like(admin: AdminClient, settings: KafkaSettings, name: str, model: str) -> None:
    """Topics of format 1 lack `turns`."""
    new, known = settings.topic(name), settings.topic(model)
    resource = ConfigResource(ResourceType.TOPIC, known)
    try:
        partitions = admin.list_topics(known, _REQUEST_TIMEOUT_SECONDS).topics[known].partitions
        entries = admin.describe_configs([resource])[resource].result()
        own = ConfigSource.DYNAMIC_TOPIC_CONFIG.value
        config = {key: each.value for key, each in entries.items() if each.source == own}
        topic = NewTopic(new, len(partitions), len(partitions[0].replicas), config=config)
        _was_created(new, admin.create_topics([topic])[new])
    except (KafkaException, SetupError) as error:
        raise SetupError(
            f"{new} does not exist, and this user could not make it ({error}). "
            "Run `callproof topics create`."
        ) from error


def _connect(settings: KafkaSettings, timeout: float = CONNECT_TIMEOUT_SECONDS) -> AdminClient:
    # librdkafka retries for ever, and tells the cause only to this callback, while polled.
    errors: list[KafkaError] = []
    config: dict[str, Any] = settings.client_config() | {"error_cb": errors.append, "log_level": 0}
    if settings.uses_tokens:
        try:
            settings.new_token()
        except Exception as error:  # The user's code. librdkafka would only time out.
            raise SetupError(f"{settings.sasl_token_provider} gave no token: {error!r}") from error
    try:
        admin = AdminClient(config)
    except KafkaException as error:
        raise SetupError(f"the Kafka settings are wrong: {error.args[0].str()}") from error
    where = f"Kafka at {settings.bootstrap_servers}"
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        try:
            admin.list_topics(timeout=1)
        except KafkaException:
            admin.poll(0)
        else:
            return admin
        for each in errors:
            if each.code() == KafkaError._AUTHENTICATION:
                raise SetupError(f"{where} refused the login: {each.str()}")
            if each.code() == KafkaError._SSL:
                raise SetupError(f"TLS with {where} failed: {each.str()}")
    causes = [each.str() for each in errors if each.code() != KafkaError._ALL_BROKERS_DOWN]
    raise SetupError(
        f"cannot reach {where} over {settings.security_protocol}: "
        f"{causes[-1] if causes else f'no answer in {timeout:g} s'}"
    )


def _partition_counts(admin: AdminClient, settings: KafkaSettings) -> dict[str, int]:
    try:
        found = admin.list_topics(timeout=_REQUEST_TIMEOUT_SECONDS).topics
    except KafkaException as error:
        raise SetupError(f"cannot list the topics: {error.args[0].str()}") from error
    return {
        name: len(topic.partitions)
        for name in _ALL_TOPICS
        if (topic := found.get(settings.topic(name))) and topic.partitions
    }


def _common_count(settings: KafkaSettings, counts: dict[str, int]) -> int:
    names_by_count = defaultdict(list)
    for name, count in counts.items():
        names_by_count[count].append(settings.topic(name))
    if len(names_by_count) > 1:
        found = "; ".join(f"{n} in {', '.join(names)}" for n, names in names_by_count.items())
        raise SetupError(f"every topic needs the same number of partitions, but there are {found}")
    return next(iter(names_by_count))


def _check_config(admin: AdminClient, settings: KafkaSettings) -> None:
    resources = {
        name: ConfigResource(ResourceType.TOPIC, settings.topic(name)) for name in _REQUIRED_CONFIG
    }
    answers = admin.describe_configs(list(resources.values()))
    for name, required in _REQUIRED_CONFIG.items():
        topic = settings.topic(name)
        try:
            config = answers[resources[name]].result()
        except KafkaException as error:
            raise SetupError(f"cannot describe {topic}: {error.args[0].str()}") from error
        for key, value in required.items():
            if config[key].value != value:
                raise SetupError(f"{topic} has {key}={config[key].value}, and needs {key}={value}")


def _refuses_config(request: "Future[Any]") -> bool:
    error = request.exception()
    refusals = (KafkaError.INVALID_CONFIG, KafkaError.POLICY_VIOLATION)
    return isinstance(error, KafkaException) and error.args[0].code() in refusals


def _was_created(name: str, request: "Future[Any]") -> bool:
    try:
        request.result()
    except KafkaException as error:
        if error.args[0].code() == KafkaError.TOPIC_ALREADY_EXISTS:
            return False
        raise SetupError(f"cannot create {name}: {error.args[0].str()}") from error
    return True
