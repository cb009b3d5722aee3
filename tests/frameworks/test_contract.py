"""Runs the contract and the examples in the environment that holds the heavy frameworks."""

import subprocess
from pathlib import Path

import pytest

from tests.support.commands import environment
from tests.support.required import require

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]

HERE = Path(__file__).parent
PYTHON = HERE.parents[1] / ".cache" / "frameworks" / "bin" / "python"


def test_every_framework_keeps_the_contract(tmp_path):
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
        [*command, "--timeout=90", HERE / "contract.py"],
        cwd=HERE.parents[1],
        env=environment(),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
