"""Run by test_contract.py, where the heavy frameworks are installed."""

import runpy

import pytest

from tests.frameworks import drivers
from tests.frameworks.contract import Contract


class TestHeavyFrameworks(Contract):
    @pytest.fixture(params=["litellm", "pydantic_ai", "google_adk", "claude_agent_sdk"])
    def drive(self, request):
        return getattr(drivers, request.param)

    # The Claude Agent SDK's tools are called by another process, under other names.
    @pytest.mark.parametrize("drive", ["litellm", "pydantic_ai", "google_adk"], indirect=True)
    def test_a_decorated_tool_is_one_call(self, drive, recorder):
        super().test_a_decorated_tool_is_one_call(drive, recorder)


@pytest.mark.parametrize(
    ("example", "reason"),
    [
        ("adk_runner", "call_failed"),
        ("claude_agent", "call_failed"),
        ("litellm_completion", "no_call"),
        ("pydantic_ai_agent", "wrong_value"),
    ],
)
def test_the_example(example, reason, capsys):
    runpy.run_path(str(drivers.EXAMPLES / f"{example}.py"))
    assert f"unsupported_claim/{reason}: " in capsys.readouterr().out
