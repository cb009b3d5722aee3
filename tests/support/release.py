"""The last release's source, from git."""

import subprocess
from pathlib import Path

from tests.support.required import require

RELEASE = "f688503115f736ea638d8866322787e8386c7b41"
PACKAGES = ("cli", "connectors", "schemas", "sdk", "streams")


def unpack_release(folder):
    """Returns the PYTHONPATH under which it runs."""
    command = ["git", "archive", RELEASE, *PACKAGES]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    require(archive.stdout, "needs the last release in git's history")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return ":".join(str(folder / each) for each in PACKAGES)
