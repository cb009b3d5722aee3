"""Events as JSON Lines, for `callproof audit` and `callproof replay`."""

import os
from pathlib import Path

from callproof._core.safety import warn
from callproof_schemas.models import parse_event
from callproof_schemas.records import Event


class FileDestination:
    """Several processes may share one file: each batch is a single append."""

    dropped = 0

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._append(b"")
        except OSError as error:
            raise ValueError(f"cannot write {path}: {error.strerror}") from error

    def check(self, event: Event) -> None:
        parse_event(event)

    def write(self, lines: bytes, *, urgent: bool = False) -> bool:
        try:
            self._append(lines)
        except OSError as error:
            warn("Callproof cannot write %s: %s", self._path, error.strerror)
            return False
        return True

    def _append(self, lines: bytes) -> None:
        with open(self._path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(lines)

    def flush(self, deadline: float) -> bool:
        return True

    def close(self, deadline: float) -> None:
        pass

    def abandon(self) -> None:
        pass
