import pytest

from callproof._core import safety as _safety
from callproof.testing import Recorder


@pytest.fixture
def recorder(monkeypatch):
    """Also fails the test if a fault of ours was swallowed."""
    faults = []
    monkeypatch.setattr(_safety, "report_fault", faults.append)
    with Recorder() as recording:
        yield recording
    if faults:
        raise faults[0]
