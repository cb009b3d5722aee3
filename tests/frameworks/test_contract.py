"""Runs the contract on every integration. The heavy frameworks have an environment apart."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.frameworks import drivers
from tests.frameworks.contract import Contract
from tests.support.commands import environment
from tests.support.required import require

HERE = Path(__file__).parent
PYTHON = HERE.parents[1] / ".cache" / "frameworks" / "bin" / "python"


class TestLightFrameworks(Contract):
    @pytest.fixture(params=["wrapped_client", "openai_agents", "langchain", "mcp"])
    def drive(self, request):
        yield getattr(drivers, request.param)
        if request.param == "openai_agents":
            sys.modules["agents.run"].set_default_agent_runner(None)


@pytest.mark.slow
@pytest.mark.timeout(400)
def test_every_heavy_framework_keeps_the_contract(tmp_path):
    require(PYTHON.exists(), "The frameworks are not installed: run `make test`")
    command = [
        PYTHON,
        "-m",
        "pytest",
        "-q",
        "--noconftest",
        "-c",
        "/dev/null",
        "--rootdir",
        tmp_path,
    ]
    done = subprocess.run(
        [*command, "--timeout=90", HERE / "heavy.py"],
        cwd=HERE.parents[1],
        env=environment(),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
