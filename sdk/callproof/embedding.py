"""For Callproof's own commands, which play a model and an agent. Not part of the user's API."""

from callproof._core import process
from callproof._core.state import lock
from callproof.integrations._api import Response, Turn, begin_response

__all__ = ["Response", "begin_response", "close", "lose_events"]


def close() -> None:
    """Sends what is left and stops, before the process's end would."""
    process.current().sink.close()


def lose_events(turn: Turn, count: int) -> None:
    """Leaves the hole in `seq` that so many lost events would."""
    with lock:
        turn.state.ledger.seq += count
