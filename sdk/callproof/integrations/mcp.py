"""MCP clients, 1.x and 2.x.

from callproof.integrations.mcp import instrument
client = instrument(Client(server))
"""

import functools
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from callproof.integrations._api import Execution, begin_execution, never_raises
from callproof.integrations._mcp_results import definition, field, record_error, record_result
from callproof.integrations._run import pause

__all__ = ["instrument"]

_Client = TypeVar("_Client")
_Method = Callable[..., Awaitable[Any]]

_MARK = "_callproof_tools"


@dataclass
class _Exchange:
    """One `call_tool`, which may take several requests."""

    execution: Execution
    tool: str
    session: Any
    result: Any = None
    """As it came from the server: the client raises instead of returning one that it rejects."""


_exchange: ContextVar[_Exchange | None] = ContextVar("callproof_mcp_exchange", default=None)


def instrument(client: _Client) -> _Client:
    """Records the tool calls of a `Client` or a `ClientSession`, and returns that same object."""
    target: Any = client
    if not (hasattr(client, "call_tool") and hasattr(client, "list_tools")):
        raise TypeError(f"expected an MCP Client or ClientSession, not {type(client).__name__}")
    if _MARK not in vars(client):
        tools = vars(client)[_MARK] = {}
        target.list_tools = _listing(target.list_tools, tools)
        target.call_tool = _calling(target.call_tool, client, tools)
    return client


def _listing(list_tools: _Method, tools: dict[str, Any]) -> _Method:
    @functools.wraps(list_tools)
    async def recorded(*args: Any, **kwargs: Any) -> Any:
        listing = await list_tools(*args, **kwargs)
        _remember(listing, tools)
        return listing

    return recorded


def _calling(call_tool: _Method, client: Any, tools: dict[str, Any]) -> _Method:
    @functools.wraps(call_tool)
    async def recorded(*args: Any, **kwargs: Any) -> Any:
        exchange = _begin(client, tools, args, kwargs)
        if exchange is None:
            return await call_tool(*args, **kwargs)
        token = _exchange.set(exchange)
        try:
            exchange.result = await call_tool(*args, **kwargs)
        except BaseException as error:
            _end(exchange, tools, error)
            raise
        finally:
            _exchange.reset(token)
        _end(exchange, tools, None)
        return exchange.result

    return recorded


@never_raises
def _begin(
    client: Any, tools: dict[str, Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> _Exchange | None:
    outer = _exchange.get()
    if outer and outer.session is client:
        return None  # Both a client and its session are instrumented.
    # The Agents SDK's servers say `tool_name`.
    name = args[0] if args else kwargs.get("name") or kwargs["tool_name"]
    arguments = args[1] if len(args) > 1 else kwargs.get("arguments")
    session = getattr(client, "session", client)
    if hasattr(session, "send_request") and "send_request" not in vars(session):
        session.send_request = _tapped(session.send_request, tools)
    known = None
    if tool := tools.get(name):
        schema = field(tool, "input_schema", "inputSchema")
        known = definition(name, tool.description, schema, tool.annotations)
    execution = begin_execution(name, arguments or {}, source="mcp", definition=known)
    return _Exchange(execution, name, session)


def _tapped(send_request: _Method, tools: dict[str, Any]) -> _Method:
    """Sees the result before the client checks it, and the listing that it fetches to do so."""

    @functools.wraps(send_request)
    async def tapped(*args: Any, **kwargs: Any) -> Any:
        answer = await send_request(*args, **kwargs)
        if _is(answer, "ListToolsResult"):
            _remember(answer, tools)
        elif _is(answer, "CallToolResult") and (exchange := _exchange.get()):
            exchange.result = answer
        return answer

    return tapped


@never_raises
def _remember(listing: Any, tools: dict[str, Any]) -> None:
    tools.update({tool.name: tool for tool in getattr(listing, "tools", listing)})


@never_raises
def _end(exchange: _Exchange, tools: dict[str, Any], error: BaseException | None) -> None:
    execution, result = exchange.execution, exchange.result
    if _is(result, "CallToolResult"):
        tool = tools.get(exchange.tool)
        record_result(execution, result, tool and field(tool, "output_schema", "outputSchema"))
    elif error is not None:
        record_error(execution, error)
    elif _is(result, "InputRequiredResult"):
        pause(execution)
    else:
        execution.unknown(f"The server answered with {type(result).__name__}")


def _is(answer: object, kind: str) -> bool:
    """By name, since the two major versions keep their types in different packages."""
    return any(each.__name__ == kind for each in type(answer).__mro__)
