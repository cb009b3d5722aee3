import pytest


@pytest.fixture(autouse=True)
def no_faults(monkeypatch):
    """A fault in recording is only logged, which would let a broken integration pass."""
    faults = []
    monkeypatch.setattr("callproof._core.safety.report_fault", faults.append)
    yield faults
    if faults:
        raise faults[0]
