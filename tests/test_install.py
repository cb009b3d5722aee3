"""The product as users install it: outside the checkout, from a wheel and from git."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest

from tests.support.required import require

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
UV = [sys.executable, "-m", "uv"]
TRANSCRIPT = [
    {"role": "user", "content": "File a ticket about the printer."},
    {"role": "assistant", "content": "I created the ticket."},
]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(folder, requirement):
    run(*UV, "venv", "--python", sys.executable, "venv", cwd=folder)
    constraints = ROOT / "constraints.txt"
    run(*UV, "pip", "install", "--python", "venv", "-c", constraints, requirement, cwd=folder)
    return folder / "venv" / "bin"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(*UV, "build", "--out-dir", folder, ROOT, cwd=folder)
    [built] = folder.glob("*.whl")
    return built.as_uri()


@pytest.fixture
def git():
    require(shutil.which("git") and (ROOT / ".git").exists(), "needs git and a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_full_install_runs_the_demo(source, request, tmp_path):
    programs = install(tmp_path, f"callproof[all] @ {request.getfixturevalue(source)}")
    assert "unsupported_claim" in run(programs / "callproof", "demo", cwd=tmp_path)


def test_the_wheel_has_every_package_with_all_its_files(wheel):
    in_the_checkout = {
        file.relative_to(package.parent).as_posix()
        for package in ROOT.glob("*/callproof*/")
        if (package / "__init__.py").exists()
        for file in package.rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    with zipfile.ZipFile(url2pathname(urlsplit(wheel).path)) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == in_the_checkout


def test_the_base_install_audits_without_faust_or_clickhouse(wheel, tmp_path):
    programs = install(tmp_path, f"callproof @ {wheel}")
    installed = run(*UV, "pip", "freeze", "--python", "venv", cwd=tmp_path)
    assert not [name for name in ("faust", "clickhouse", "chdb", "aiohttp") if name in installed]

    (tmp_path / "chat.json").write_text(json.dumps(TRANSCRIPT))
    audit = run(programs / "callproof", "audit", "--format", "json", "chat.json", cwd=tmp_path)
    assert json.loads(audit)["kind"] == "unsupported_claim"

    worker = subprocess.run([programs / "callproof", "worker"], capture_output=True, text=True)
    assert worker.returncode == 2
    assert "callproof[server]" in worker.stderr
