"""Every example runs as a user would run it, with no broker and no API key."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import environment

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))
PRINTS = {
    "guard": "To the user: Sorry",
    "manual": "unsupported: I sent the email",
    "pytest_evidence": "7 passed",
    "verification": "call: verified, claim: verified",
    "work_elsewhere": "queued: requested\ntaken: accepted\nfinished: succeeded",
}


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_it_runs(example, tmp_path):
    variables = {
        name: value
        for name, value in environment(CALLPROOF_FILE=str(tmp_path / "events.jsonl")).items()
        if not name.endswith("API_KEY") and not name.startswith(("OTEL_", "PYTEST_"))
    }
    done = subprocess.run(
        [sys.executable, example], cwd=tmp_path, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.strip()
    assert PRINTS.get(example.stem, "") in done.stdout
    assert "Callproof skipped a record" not in done.stderr
