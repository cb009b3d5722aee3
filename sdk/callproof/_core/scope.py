"""Where the running code is: inside which conversation, turn or execution."""

from contextvars import ContextVar
from typing import TYPE_CHECKING, Self

from callproof._core import process as _runtime

if TYPE_CHECKING:
    from callproof._execution import Execution
    from callproof._turn import Turn

scope: ContextVar["Scope | None"] = ContextVar("callproof_scope", default=None)
last_implicit: ContextVar["Turn | None"] = ContextVar("callproof_implicit_turn", default=None)
"""No block ends an implicit turn, so this may be left over from other work on the thread."""


class Scope:
    """Works with both `with` and `async with`."""

    _outer: "Scope | None" = None

    def _current_turn(self) -> "Turn | None":
        raise NotImplementedError

    def _current_execution(self) -> "Execution | None":
        return None

    def _leave(self, error: BaseException | None) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        self._outer = scope.get()
        scope.set(self)
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        try:
            self._leave(error)
        finally:
            self._step_out()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self.__exit__(None, error, None)

    def _step_out(self) -> None:
        # Not by token: a generator may be closed in another context than it began in.
        if scope.get() is self:
            scope.set(self._outer)


def implicit_turn() -> "Turn | None":
    turn = last_implicit.get()
    return turn if turn and turn._ledger.runtime is _runtime.current() else None


def current_turn() -> "Turn | None":
    """The turn whose block this is, or else the last one that a wrapped client began here."""
    inside = scope.get()
    return inside._current_turn() if inside else implicit_turn()


def current_execution() -> "Execution | None":
    """Inside a tool, its execution."""
    inside = scope.get()
    return inside._current_execution() if inside else None
