"""Reads the Agents SDK's items, which are those of OpenAI's Responses API, and its tools."""

from collections.abc import Iterable, Sequence
from typing import Any

from agents import Agent, CustomTool, FunctionTool, Handoff
from pydantic import BaseModel

from callproof.integrations._api import Tool
from callproof_formats.providers import responses
from callproof_formats.providers.request import Request


def plain_items(items: str | Iterable[Any]) -> list[Any]:
    if isinstance(items, str):
        return [{"role": "user", "content": items}]
    return [
        item.model_dump(exclude_none=True, warnings=False) if isinstance(item, BaseModel) else item
        for item in items
    ]


def read_request(items: str | Iterable[Any], **settings: object) -> Request:
    return responses.read_request({"input": plain_items(items), **settings})


def offered_tools(tools: Sequence[Any], agent: Agent[Any]) -> list[Tool] | None:
    """None with a built-in tool, whose calls go by another name than its own."""
    if not all(isinstance(tool, FunctionTool | CustomTool) for tool in tools):
        return None
    return [
        *(Tool(t.name, t.description, getattr(t, "params_json_schema", None)) for t in tools),
        *handoffs_of(agent),
    ]


def handoffs_of(agent: Agent[Any]) -> list[Tool]:
    """To hand over to the same agent twice does no harm."""
    return [
        Tool(to.tool_name, to.tool_description, idempotent=True)
        if isinstance(to, Handoff)
        else Tool(Handoff.default_tool_name(to), to.handoff_description, idempotent=True)
        for to in agent.handoffs
    ]
