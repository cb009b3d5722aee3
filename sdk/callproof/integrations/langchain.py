"""LangChain agents and LangGraph graphs.

from callproof.integrations.langchain import instrument
agent = instrument(create_agent(model, tools))

A callback handler alone cannot make the run's turn current in every node, nor leave it again, so
the graph's `stream` and `astream` are wrapped too. All other ways to run it go through them.
"""

import functools
from collections.abc import AsyncGenerator, Generator, Iterator
from contextlib import AbstractContextManager, aclosing, closing, contextmanager, nullcontext
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import ensure_config, merge_configs
from langgraph.pregel import Pregel

from callproof.integrations._api import never_raises
from callproof.integrations._langchain_handler import Handler

__all__ = ["instrument"]

_Graph = TypeVar("_Graph", bound=Pregel[Any, Any, Any, Any])

_DONE = object()


def instrument(graph: _Graph) -> _Graph:
    """A copy of a compiled graph, such as `create_agent` returns, whose runs are recorded."""
    if not isinstance(graph, Pregel):
        raise TypeError(
            f"expected what create_agent() or StateGraph.compile() returns, "
            f"not {type(graph).__name__}"
        )
    if isinstance(graph, _Recorded):
        return graph
    recorded = graph.copy()
    recorded.__class__ = _recorded_class(type(graph))
    return recorded


@functools.cache
def _recorded_class(kind: type) -> type:
    """A subclass, so that the copies that `with_config` makes are recorded too."""
    return type(kind.__name__, (_Recorded, kind), {})


class _Recorded(Pregel[Any, Any, Any, Any]):
    def stream(self, input: Any, config: Any = None, **options: Any) -> Generator[Any, None, None]:
        handler, config = _attach(self, input, config) or (None, config)
        chunks: Any = super().stream(input, config, **options)
        with _ending(handler), closing(chunks):
            while True:
                with _active(handler):
                    chunk = next(chunks, _DONE)
                if chunk is _DONE:
                    return
                yield chunk

    async def astream(
        self, input: Any, config: Any = None, **options: Any
    ) -> AsyncGenerator[Any, None]:
        handler, config = _attach(self, input, config) or (None, config)
        chunks: Any = super().astream(input, config, **options)
        with _ending(handler):
            async with aclosing(chunks):
                while True:
                    with _active(handler):
                        chunk = await anext(chunks, _DONE)
                    if chunk is _DONE:
                        return
                    yield chunk


@never_raises
def _attach(
    graph: Pregel[Any, Any, Any, Any], input: object, config: RunnableConfig | None
) -> tuple[Handler, RunnableConfig] | None:
    """None for a graph inside a recorded one, whose handler it inherits."""
    inherited = ensure_config(config)
    callbacks: Any = inherited.get("callbacks") or ensure_config().get("callbacks") or []
    if any(isinstance(each, Handler) for each in getattr(callbacks, "handlers", callbacks)):
        return None
    settings = {**(graph.config or {}).get("configurable", {}), **inherited["configurable"]}
    name = None if graph.name == "LangGraph" else graph.name
    handler = Handler(name, settings.get("thread_id"), input)
    given: RunnableConfig = config or {}
    merged = merge_configs({"callbacks": given.get("callbacks")}, {"callbacks": [handler]})
    return handler, {**given, "callbacks": merged["callbacks"]}


@contextmanager
def _ending(handler: Handler | None) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if handler:
            handler.end(error)
        raise
    if handler:
        handler.end(None)


def _active(handler: Handler | None) -> AbstractContextManager[None]:
    return handler.run.active() if handler else nullcontext()
