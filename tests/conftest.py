"""Fixtures that several test packages share, and how tests are sorted among the workers."""

import pytest

from tests.support import servers
from tests.support.required import require
from tests.support.shared_broker import BrokerHost, ask_for_broker

BROKER_HOST = pytest.StashKey()


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        config.stash[BROKER_HOST] = config.workerinput["broker_host"]
    else:
        host = BrokerHost()
        config.add_cleanup(host.close)
        config.stash[BROKER_HOST] = host.address


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["broker_host"] = node.config.stash[BROKER_HOST]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "java" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
        # A file's tests share its fixtures. The registry is dear to start, so one worker has it.
        group = "registry" if "registry" in item.fixturenames else item.nodeid.partition(".py")[0]
        item.add_marker(pytest.mark.xdist_group(group))
    # Slow files go first, so that no worker is left with one at the end.
    slow_files = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow_files)


@pytest.fixture(scope="session")
def java():
    """Skips the test where real servers cannot run. In CI, that is a failure."""
    missing = ", ".join(servers.missing_tools())
    require(not missing, f"real Apache Kafka needs Java and Maven; not on PATH: {missing}")


@pytest.fixture(scope="session")
def broker(java, pytestconfig):
    """One Apache Kafka broker that all workers share. A test that stops a broker starts its own."""
    return ask_for_broker(pytestconfig.stash[BROKER_HOST])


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
