"""Each contract of `.importlinter` is broken by the import that it forbids, and by no other."""

import configparser
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CONFIG = configparser.ConfigParser()
CONFIG.read(ROOT / ".importlinter")
NAMES = {
    section.rpartition(":")[2]: CONFIG[section]["name"]
    for section in CONFIG.sections()
    if ":contract:" in section
}
ENGINE = "callproof_streams.engine"

# The least that the contracts name. Each module is a package, so that any can have children.
SKELETON = {
    **dict.fromkeys(CONFIG["importlinter"]["root_packages"].split(), ""),
    "callproof": "import callproof._api",
    **dict.fromkeys(("callproof._core", "callproof._api", "callproof.integrations._api"), ""),
    **dict.fromkeys(("callproof.embedding", "callproof.testing"), ""),
    "callproof_streams.worker": "",
    f"{ENGINE}.policy": "",
    f"{ENGINE}.facts": "",
    f"{ENGINE}.claims.model": f"import {ENGINE}.policy",
}
TYPING_ONLY = "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import "
LOCAL = "def later():\n    import "

CASES = [
    (None, {"callproof.a": "from callproof._b import _c", "callproof._b": ""}),
    ("layers", {"callproof_formats.a": LOCAL + "callproof_streams"}),
    ("layers", {"callproof.a": TYPING_ONLY + "callproof_connectors"}),
    ("engine", {f"{ENGINE}.facts": "import callproof_streams.worker"}),
    ("claims", {f"{ENGINE}.claims.a": TYPING_ONLY + f"{ENGINE}.facts"}),
    (
        "module-cycles",
        {
            "callproof_cli": TYPING_ONLY + "callproof_cli.b",
            "callproof_cli.b": LOCAL + "callproof_cli",
        },
    ),
    (
        "module-cycles",
        {"callproof_cli": "import callproof_cli.a", "callproof_cli.a": "import callproof_cli"},
    ),
    ("integrations", {"callproof.integrations.a": "import callproof._core"}),
    (
        "folder-cycles",
        {
            "callproof_cli.a.one": "import callproof_cli.b.one",
            "callproof_cli.b.one": "",
            "callproof_cli.b.two": "import callproof_cli.a.one",
        },
    ),
    ("private", {"callproof_cli.a": LOCAL + "callproof._b", "callproof._b": ""}),
    ("private", {"callproof_cli.a": "from callproof_formats import _name as name"}),
]


@pytest.mark.parametrize(("contract", "modules"), CASES)
def test_an_import_breaks_its_contract(contract, modules, tmp_path):
    for module, source in (SKELETON | modules).items():
        folder = tmp_path
        for part in module.split("."):
            folder /= part
            folder.mkdir(exist_ok=True)
            (folder / "__init__.py").touch()
        (folder / "__init__.py").write_text(source)
    done = subprocess.run(
        [Path(sys.executable).with_name("lint-imports"), ROOT / ".importlinter"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT), "COLUMNS": "200"},
        capture_output=True,
        text=True,
    )
    broken = [key for key, name in NAMES.items() if f"{name} BROKEN" in done.stdout]
    expected = ([contract], 1) if contract else ([], 0)
    assert (broken, done.returncode) == expected, done.stdout + done.stderr


def test_every_contract_has_a_case():
    assert {contract for contract, _ in CASES if contract} == NAMES.keys()
