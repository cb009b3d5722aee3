"""Public data that lives beside the checkout and is not part of it."""

from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).parents[3] / "shared" / "data"


def shared_data(relative):
    """The path of a data file. Skips the test where it is absent."""
    path = SHARED_DATA / relative
    if not path.exists():
        pytest.skip(f"needs ../shared/data/{relative}", allow_module_level=True)
    return path
