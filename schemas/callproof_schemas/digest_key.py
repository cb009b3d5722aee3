"""The secret behind digests and masks: the operator's, or else one made for this user and host."""

import logging
import os
import secrets
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

KEY_FILE = Path("~/.local/state/callproof/digest-key")


@dataclass(frozen=True)
class DigestKey:
    secret: str = field(repr=False)
    is_generated: bool = False
    """Other hosts do not have it."""


PUBLIC_KEY = DigestKey("callproof")
"""What release 0.1 used where no key was set. It protects nothing."""

PROCESS_KEY = DigestKey(secrets.token_hex(), is_generated=True)
"""For digests that need not outlive this process and its forks."""


def load_digest_key(given: str | None = None) -> DigestKey:
    """`given`, or `CALLPROOF_DIGEST_KEY`, or the key in `KEY_FILE`, which the first use makes."""
    if secret := given or os.environ.get("CALLPROOF_DIGEST_KEY"):
        return DigestKey(secret)
    try:
        path = KEY_FILE.expanduser()
        if not path.exists():
            _generate(path)
        if not (secret := path.read_text(encoding="utf-8-sig").strip()):
            raise ValueError("it is empty")
    except (OSError, RuntimeError, ValueError) as error:
        logging.getLogger("callproof").warning(
            "Callproof cannot keep a digest key in %s (%s), so this process has one of its own. "
            "Set CALLPROOF_DIGEST_KEY.",
            KEY_FILE,
            error,
        )
        return PROCESS_KEY
    return DigestKey(secret, is_generated=True)


def _generate(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A temporary file is its owner's alone. Of processes that start together, the first link wins.
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        print(secrets.token_hex(), file=draft, flush=True)
        os.fsync(draft.fileno())
        try:
            os.link(draft.name, path)
        except FileExistsError:
            return
