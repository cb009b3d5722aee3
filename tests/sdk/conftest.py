import pytest

import callproof
from callproof._core import process as _runtime
from callproof._core import safety as _safety
from callproof_schemas.settings import KafkaSettings
from tests.support import servers


@pytest.fixture(autouse=True)
def _log_every_warning():
    """Warnings repeat only once a minute, so one test's would hide the next one's."""
    _safety._last_logged.clear()


@pytest.fixture
def configure(tmp_path):
    """`callproof.configure`, with a spool under `tmp_path`, and undone after the test."""
    former = _runtime.replace(None)
    yield lambda **options: callproof.configure(**{"spool_dir": tmp_path / "spool"} | options)
    if runtime := _runtime.replace(former):
        runtime.sink.close()


@pytest.fixture
def nowhere():
    """Settings for a broker that is down."""
    return KafkaSettings(bootstrap_servers=f"127.0.0.1:{servers.free_port()}")
