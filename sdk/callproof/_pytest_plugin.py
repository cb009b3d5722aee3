"""The `evidence` fixture. pytest loads this in every run, so it imports nothing of ours up here."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from callproof.testing import Recorder


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "callproof(policy=None, masking='masked'): options for the evidence fixture"
    )


@pytest.fixture
def evidence(request: pytest.FixtureRequest) -> Iterator["Recorder"]:
    """What the agent did in this test: its events, calls, claims and anomalies."""
    from callproof.testing import Recorder

    marker = request.node.get_closest_marker("callproof")
    with Recorder(**(marker.kwargs if marker else {})) as recorder:
        yield recorder
