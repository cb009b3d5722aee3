import os

import pytest


def require(found, why_not):
    """Returns `found`. Without it the test is skipped, or fails in CI, where it is installed."""
    if not found:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(why_not)
    return found
