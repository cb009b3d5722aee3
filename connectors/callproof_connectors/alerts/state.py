"""The alerter's state file: one JSON document, replaced whole."""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec

from callproof_connectors.alerts.evaluator import Memory
from callproof_connectors.alerts.outbox import Outbox

VERSION = 1


class StateError(Exception):
    """The state file cannot be used. It is left as it is."""


class _Versioned(msgspec.Struct):
    version: int


class State(_Versioned):
    created_ms: int
    read_to_ms: dict[str, int] = {}
    """The newest timestamp read from each `topic/partition`."""
    memory: Memory = msgspec.field(default_factory=Memory)
    outboxes: dict[str, Outbox] = {}

    def erase(self, conversation_id: str) -> None:
        memory = self.memory
        memory.signals = {
            id_: signal
            for id_, signal in memory.signals.items()
            if signal.labels.get("conversation_id") != conversation_id
        }
        memory.firing = [alert.without(conversation_id) for alert in memory.firing]
        for outbox in self.outboxes.values():
            for entry in outbox.entries.values():
                entry.alert = entry.alert.without(conversation_id)


def decode(data: bytes) -> State:
    if (version := msgspec.json.decode(data, type=_Versioned).version) != VERSION:
        raise ValueError(f"its version is {version}, and this release reads {VERSION}")
    return msgspec.json.decode(data, type=State)


@contextmanager
def opened(path: Path, now_ms: int) -> Iterator[State]:
    """The file's state, or a new one. No other alerter can open it meanwhile."""
    with ExitStack() as stack:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context(path.with_name(f"{path.name}.lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            state = decode(path.read_bytes()) if path.exists() else State(VERSION, now_ms)
            save(path, state)
        except BlockingIOError as error:
            raise StateError(f"{path} is in use by another `callproof alerts`") from error
        except (OSError, ValueError, msgspec.DecodeError) as error:
            raise StateError(f"cannot use the state file {path}: {error}") from error
        yield state


def erase_from_file(path: Path, conversations: Iterable[str]) -> None:
    """For an alerter that is not running."""
    if path.exists():
        with opened(path, 0) as state:
            for name in conversations:
                state.erase(name)
            save(path, state)


def save(path: Path, state: State) -> None:
    """Once this returns, the state survives a power cut. Only its owner may read it."""
    draft = path.with_name(f"{path.name}.new")
    draft.touch(mode=0o600)
    with draft.open("wb") as file:
        file.write(msgspec.json.encode(state))
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
