"""Records what an agent's model asked for, what its tools did, and what it then said.

import callproof

@callproof.tool
def create_ticket(title: str) -> dict: ...

with callproof.conversation("c-1", agent="support") as conversation:
    with conversation.turn("File a bug") as turn:
        create_ticket("Login fails")
        turn.output("I created the ticket.")
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from callproof._api.elsewhere import complete as complete
    from callproof._api.elsewhere import resume as resume
    from callproof._api.guard import GuardResult as GuardResult
    from callproof._api.guard import guard as guard
    from callproof._api.handles import Call as Call
    from callproof._api.handles import Conversation as Conversation
    from callproof._api.handles import Execution as Execution
    from callproof._api.handles import Turn as Turn
    from callproof._api.handles import conversation as conversation
    from callproof._api.handles import current_execution as current_execution
    from callproof._api.handles import current_turn as current_turn
    from callproof._api.handles import execute as execute
    from callproof._api.settings import configure as configure
    from callproof._api.settings import dropped_events as dropped_events
    from callproof._api.settings import flush as flush
    from callproof._api.tool import tool as tool
    from callproof._core.errors import ToolError as ToolError
    from callproof._core.verification import Check as Check
    from callproof.providers import wrap as wrap

# Loaded on first use: pytest imports this package in every project that has it installed.
_HOMES = {
    "Call": "_api.handles",
    "Check": "_core.verification",
    "Conversation": "_api.handles",
    "Execution": "_api.handles",
    "GuardResult": "_api.guard",
    "ToolError": "_core.errors",
    "Turn": "_api.handles",
    "complete": "_api.elsewhere",
    "configure": "_api.settings",
    "conversation": "_api.handles",
    "current_execution": "_api.handles",
    "current_turn": "_api.handles",
    "dropped_events": "_api.settings",
    "execute": "_api.handles",
    "flush": "_api.settings",
    "guard": "_api.guard",
    "resume": "_api.elsewhere",
    "tool": "_api.tool",
    "wrap": "providers",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'callproof' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"callproof.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
