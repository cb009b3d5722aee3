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
    from callproof._api.tool import tool as tool
    from callproof._call import Call as Call
    from callproof._core.contexts import complete as complete
    from callproof._core.contexts import resume as resume
    from callproof._core.errors import ToolError as ToolError
    from callproof._core.matching import execute as execute
    from callproof._core.process import configure as configure
    from callproof._core.process import dropped_events as dropped_events
    from callproof._core.process import flush as flush
    from callproof._core.scope import current_execution as current_execution
    from callproof._core.scope import current_turn as current_turn
    from callproof._core.verification import Check as Check
    from callproof._execution import Execution as Execution
    from callproof._guard import GuardResult as GuardResult
    from callproof._guard import guard as guard
    from callproof._turn import Conversation as Conversation
    from callproof._turn import Turn as Turn
    from callproof._turn import conversation as conversation
    from callproof.providers import wrap as wrap

# Loaded on first use: pytest imports this package in every project that has it installed.
_HOMES = {
    "Call": "_call",
    "Check": "_core.verification",
    "Conversation": "_turn",
    "Execution": "_execution",
    "GuardResult": "_guard",
    "ToolError": "_core.errors",
    "Turn": "_turn",
    "complete": "_core.contexts",
    "configure": "_core.process",
    "conversation": "_turn",
    "current_execution": "_core.scope",
    "current_turn": "_core.scope",
    "dropped_events": "_core.process",
    "execute": "_core.matching",
    "flush": "_core.process",
    "guard": "_guard",
    "resume": "_core.contexts",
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
