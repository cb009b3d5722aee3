"""Public data that lives beside the checkout and is not part of it."""

from pathlib import Path

from tests.support.required import require

SHARED_DATA = Path(__file__).parents[3] / "shared" / "data"


def shared_data(relative):
    """The path of a data file. Without it the test is skipped, or fails in CI."""
    path = SHARED_DATA / relative
    require(path.exists(), f"needs ../shared/data/{relative}")
    return path
