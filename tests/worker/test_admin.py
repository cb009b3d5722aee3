import json
import socket
import urllib.request
from dataclasses import replace

import pytest
from confluent_kafka.admin import AdminClient, NewTopic
from confluent_kafka.schema_registry import SchemaRegistryClient

from callproof_schemas import admin, topics
from callproof_schemas.registry import Registry
from callproof_schemas.settings import KafkaSettings
from tests.support import commands
from tests.support.waiting import wait_for


@pytest.fixture
def no_topics(broker, request):
    return replace(broker.settings, topic_prefix=f"{request.node.originalname}.")


def create_by_hand(kafka, name, partitions, **options):
    client = AdminClient(kafka.client_config())
    topic = kafka.topic(name)
    client.create_topics([NewTopic(topic, partitions, **options)])[topic].result()
    wait_for(lambda: topic in client.list_topics(timeout=30).topics, "the topic")


def test_creating_twice_changes_nothing(no_topics):
    first = commands.run("topics", "create", "--partitions", 3, kafka=no_topics)
    second = commands.run("topics", "create", kafka=no_topics)
    assert first.stdout.count("created") == second.stdout.count("exists") == 11
    assert admin.check_topics(no_topics) == 3


def test_another_partition_count_is_refused(kafka):
    done = commands.run("topics", "create", "--partitions", 5, kafka=kafka, expect=1)
    assert "exist with 2 partitions, not 5" in done.stderr


def test_missing_topics_are_named(no_topics):
    with pytest.raises(admin.SetupError, match=r"tool-request.*callproof topics create"):
        admin.check_topics(no_topics)


def test_unequal_partition_counts_are_named(no_topics):
    create_by_hand(no_topics, "calls", 1)
    create_by_hand(no_topics, "claims", 2)
    with pytest.raises(admin.SetupError, match=r"1 in \S+calls; 2 in \S+claims"):
        admin.create_topics(no_topics)


@pytest.mark.parametrize(
    ("topic", "needed"),
    [("verification", "message.timestamp.type=LogAppendTime"), ("state", "cleanup.policy=compact")],
)
def test_a_topic_made_with_the_brokers_defaults_is_refused(no_topics, topic, needed):
    kafka = replace(no_topics, topic_prefix=f"{no_topics.topic_prefix}{topic}.")
    create_by_hand(kafka, topic, 1)
    with pytest.raises(admin.SetupError, match=f"needs {needed}"):
        admin.create_topics(kafka)


def test_more_replicas_than_brokers_is_explained(no_topics):
    with pytest.raises(admin.SetupError, match=r"cannot create .*replication factor"):
        admin.create_topics(no_topics, replication_factor=3)


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_a_wrong_password_is_named(broker, mechanism):
    settings = replace(broker.secure_settings, sasl_mechanism=mechanism)
    admin.check_connection(settings)
    with pytest.raises(admin.SetupError, match="refused the login") as caught:
        admin.check_connection(replace(settings, sasl_password="not-the-password"))
    assert "not-the-password" not in str(caught.value)


def test_an_untrusted_certificate_is_named(broker):
    with pytest.raises(admin.SetupError, match=r"TLS .*certificate verify failed"):
        admin.check_connection(replace(broker.secure_settings, ssl_ca_file=None))


def test_a_missing_certificate_file_is_named(broker, tmp_path):
    with pytest.raises(admin.SetupError, match=r"ssl\.ca\.location"):
        admin.check_connection(replace(broker.secure_settings, ssl_ca_file=f"{tmp_path}/no.pem"))


def test_an_unreachable_broker_is_named():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{not_listening.getsockname()[1]}"
        with pytest.raises(admin.SetupError, match=f"cannot reach Kafka at {address}"):
            admin.check_connection(KafkaSettings(bootstrap_servers=address), timeout=1)


def test_schemas_are_registered_once_with_full_compatibility(kafka, registry):
    kafka = replace(kafka, registry_url=registry.url)
    ids = admin.register_schemas(kafka)
    assert len(set(ids.values())) == 10
    assert admin.register_schemas(kafka) == ids
    with urllib.request.urlopen(f"{registry.url}/config/{kafka.topic('calls')}-value") as answer:
        assert json.load(answer)["compatibilityLevel"] == "FULL_TRANSITIVE"


def test_a_service_needs_only_the_topics_that_it_uses(kafka):
    client = AdminClient(kafka.client_config())
    client.delete_topics([kafka.topic(topics.STATE)])[kafka.topic(topics.STATE)].result()
    assert admin.check_topics(kafka, topics.INPUTS)


def test_a_broker_that_refuses_segment_settings_still_gets_the_topics(no_topics, monkeypatch):
    def with_a_refused_setting(days):
        return [replace(each, config=each.config | {"segment.no": "1"}) for each in declared(days)]

    declared = topics.declared_topics
    monkeypatch.setattr(topics, "declared_topics", with_a_refused_setting)
    assert len(admin.create_topics(no_topics, partitions=1)) == 11


def test_a_known_schema_is_only_looked_up(kafka, registry, monkeypatch):
    settings = replace(kafka, registry_url=registry.url)
    known = Registry(settings).register(topics.CALLS)
    monkeypatch.delattr(SchemaRegistryClient, "register_schema")
    assert Registry(settings).register(topics.CALLS) == known
