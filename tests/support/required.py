import os

import pytest


def require(found, why_not):
    """Returns `found`. Without it the test is skipped, or fails in CI, where it is installed."""
    if not found:
        if os.environ.get("CI") == "true":
            pytest.fail(why_not)
        pytest.skip(why_not, allow_module_level=True)
    return found
