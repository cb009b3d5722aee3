import pytest

from callproof import _safety


@pytest.fixture(autouse=True)
def _log_every_warning():
    """Warnings repeat only once a minute, so one test's would hide the next one's."""
    _safety._last_logged.clear()
