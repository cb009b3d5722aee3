"""Fixtures that several test packages share."""

import pytest

from tests.support import servers
from tests.support.required import require


@pytest.fixture(scope="session")
def java():
    """Skips the test where real servers cannot run. In CI, that is a failure."""
    missing = ", ".join(servers.missing_tools())
    require(not missing, f"real Apache Kafka needs Java and Maven; not on PATH: {missing}")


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


@pytest.fixture(scope="module")
def chdb_settings(tmp_path_factory):
    """Keeps one chDB engine open for a module. A process can open one folder at a time."""
    from callproof_connectors.clickhouse import ClickHouseSettings, connect

    settings = ClickHouseSettings(clickhouse_folder=str(tmp_path_factory.mktemp("chdb")))
    with connect(settings):
        yield settings


@pytest.fixture
def clickhouse(chdb_settings):
    """A client of a new, migrated database in chDB. `tests.support.storage` fills it."""
    from tests.support.storage import new_database

    with new_database(chdb_settings) as client:
        yield client
