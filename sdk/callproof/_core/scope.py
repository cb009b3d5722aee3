"""Where the running code is: inside which conversation, turn or execution.

A context variable alone gets this wrong in two places. A generator shares its caller's context,
or is resumed in a new one each time, so a block in a generator is tied to its frame. And a thread
pool passes no context on, so `submit` is made to carry the block along.
"""

import functools
import inspect
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from types import FrameType
from typing import Any

from callproof._core import process
from callproof._core.state import Attempt, ConversationState, TurnState

Place = ConversationState | TurnState | Attempt

_GENERATOR = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
_ENTERING = frozenset(("__enter__", "__aenter__", "enter_context", "enter_async_context"))
# These drive a generator so that its blocks cover their caller's code.
_LENDERS = ("contextlib", "_pytest.", "pytest_asyncio.", "anyio.pytest_plugin")


@dataclass(eq=False, slots=True)
class Block:
    place: Place
    handle: object
    outer: "Block | None"
    replaced: "Block | None"
    """What the context held before."""
    generator: FrameType | None = None
    entered_by: object = None
    """For a block in a generator: the thread or task that its context leaks to."""
    has_rivals: bool = False
    """Another generator's block was open in that context too."""
    is_open: bool = True
    callers: set[object] | None = None
    """The threads and tasks that have run a tool directly in it."""


_block: ContextVar[Block | None] = ContextVar("callproof_block", default=None)
_pool_thread = threading.local()
_in_generators: dict[FrameType, Block] = {}
last_implicit: ContextVar[TurnState | None] = ContextVar("callproof_implicit_turn", default=None)
"""No block ends an implicit turn, so this may be left over from other work on the thread."""


def enter(place: Place, handle: object, caller: FrameType | None = None) -> None:
    """`caller` is the frame of the `with` statement, where that may be in a generator."""
    replaced = _block.get()
    block = Block(place, handle, current_block(), replaced)
    if caller and (generator := _generator_of(caller)):
        block.generator, block.entered_by = generator, _runner()
        if replaced and replaced.generator and replaced.is_open and replaced is not block.outer:
            block.has_rivals = replaced.has_rivals = True
        _in_generators[generator] = block
    _block.set(block)


def leave(handle: object) -> None:
    """Not by token: a generator may be closed in another context than it began in."""
    held = _block.get()
    block = current_block() if _in_generators else held
    if block is None or block.handle is not handle:
        left = (each for each in list(_in_generators.values()) if each.handle is handle)
        block = next(left, None)
    if block is None:
        _unlink(held, handle)
    elif held is block:
        _block.set(block.replaced)
    if block and (generator := block.generator):
        block.is_open, block.generator = False, None
        if block.outer and block.outer.generator is generator:
            _in_generators[generator] = block.outer
        else:
            _in_generators.pop(generator, None)


def _unlink(inner: Block | None, handle: object) -> None:
    """A block that is left before one inside it must not come back when that one is."""
    while inner and (outer := inner.replaced):
        if outer.handle is handle:
            inner.replaced = outer.replaced
            return
        inner = outer


def may_serve_others(block: Block) -> bool:
    """Whether a task goes on running tools after its turn, as a queue's worker does.

    One that was started inside a turn keeps that turn's context, whoever its later work is for.
    """
    if not isinstance(turn := block.place, TurnState):
        return False
    caller, callers = _runner(), block.callers or set()
    is_back = caller in callers
    callers.add(caller)
    block.callers = callers
    others = turn.ledger.runtime.open_turns
    return is_back and turn.has_ended and any(each.ledger is not turn.ledger for each in others)


def current_block() -> Block | None:
    block = _block.get()
    if _in_generators and (running := _innermost_generator_block()):
        nested = block
        while nested and nested is not running and not nested.entered_by:
            nested = nested.outer
        return block if nested is running else running
    while block and block.entered_by:
        if block.is_open and block.entered_by != _runner():
            # A task or thread that began with a copy of the context, while one of them ran.
            return getattr(_pool_thread, "block", None) if block.has_rivals else block
        block = block.replaced
    return block


def _innermost_generator_block() -> Block | None:
    frame: FrameType | None = sys._getframe(1)
    while frame and frame not in _in_generators:
        frame = frame.f_back
    return _in_generators.get(frame) if frame else None


def _generator_of(frame: FrameType | None) -> FrameType | None:
    """The generator whose code the block covers, looking past context managers around it."""
    while frame:
        if frame.f_code.co_flags & _GENERATOR:
            driver = frame.f_back.f_globals.get("__name__", "") if frame.f_back else ""
            if not driver.startswith(_LENDERS):
                return frame
        elif frame.f_code.co_name not in _ENTERING:
            return None
        frame = frame.f_back
    return None


def _runner() -> object:
    asyncio = sys.modules.get("asyncio")
    task = asyncio and asyncio._get_running_loop() and asyncio.current_task()
    return threading.get_ident(), id(task or None)


def implicit_turn() -> TurnState | None:
    turn = last_implicit.get()
    return turn if turn and turn.ledger.runtime is process.current() else None


def current_place() -> Place | None:
    block = current_block()
    return block.place if block else None


def turn_at(place: Place | None) -> TurnState | None:
    """Outside any block, the last turn that a wrapped client began here."""
    if place is None:
        return implicit_turn()
    if isinstance(place, ConversationState):
        return place.ledger.implicit_turn
    return place.call.turn if isinstance(place, Attempt) else place


def _run_in(block: Block, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    # A block of its own, which is no generator's and so is not taken for a leak.
    _pool_thread.block = carried = Block(block.place, block.handle, block.outer, None)
    token = _block.set(carried)
    try:
        return work(*args, **kwargs)
    finally:
        _block.reset(token)
        _pool_thread.block = None


def _carry_blocks_into_pools() -> None:
    submit: Callable[..., Future[Any]] = ThreadPoolExecutor.submit

    @functools.wraps(submit)
    def carrying(
        self: ThreadPoolExecutor, fn: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Future[Any]:
        block = current_block()
        # A subclass may send the work to another interpreter.
        if block is None or "Interpreter" in type(self).__name__:
            return submit(self, fn, *args, **kwargs)
        return submit(self, functools.partial(_run_in, block, fn), *args, **kwargs)

    ThreadPoolExecutor.submit = carrying  # type: ignore[method-assign, assignment]


_carry_blocks_into_pools()
