"""For Callproof's own commands, which play a model and an agent. Not part of the user's API."""

from callproof._core import process as _runtime
from callproof._core.responses import Response, begin_response
from callproof._turn import Turn

__all__ = ["Response", "begin_response", "close", "lose_events"]


def close() -> None:
    """Sends what is left and stops, before the process's end would."""
    _runtime.current().sink.close()


def lose_events(turn: Turn, count: int) -> None:
    """Leaves the hole in `seq` that so many lost events would."""
    with _runtime.lock:
        turn._ledger.seq += count
