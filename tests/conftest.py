"""Fixtures that several test packages share."""

import os

import pytest

from tests.support import servers


@pytest.fixture(scope="session")
def java():
    """Skips the test where real servers cannot run. In CI, that is a failure."""
    if missing := servers.missing_tools():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"real Apache Kafka needs Java and Maven; not on PATH: {', '.join(missing)}")


@pytest.fixture(scope="session")
def broker(java):
    """One Apache Kafka broker that tests share. A test that stops a broker starts its own."""
    with servers.Kafka(secure=True) as cluster:
        yield cluster


@pytest.fixture
def kafka(broker):
    """`KafkaSettings` for new, empty topics of two partitions each."""
    return broker.fresh_topics()


@pytest.fixture(scope="session")
def registry(java):
    """A real schema registry: `replace(kafka, registry_url=registry.url)`."""
    with servers.SchemaRegistry() as server:
        yield server
