"""The `@callproof.tool` decorator."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar, cast, overload

from callproof._api.handles import Execution
from callproof._api.unfinished import follow
from callproof._core import scope
from callproof._core.declarations import Declaration, declared
from callproof._core.matching import begin
from callproof._core.safety import never_raises
from callproof._core.verification import ReadBack

F = TypeVar("F", bound=Callable[..., Any])
BusinessKey = Sequence[str] | Callable[[Mapping[str, Any]], object]

_FINISHED = frozenset((dict, str, bool, int, type(None)))
_NOT_ARGUMENTS = ("self", "cls", "ctx")


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(
    *,
    name: str | None = None,
    read_only: bool | None = None,
    destructive: bool | None = None,
    idempotent: bool | None = None,
    idempotency_key: BusinessKey | None = None,
    verify: ReadBack | None = None,
    settle: float = 0,
    ignore: Sequence[str] = (),
) -> Callable[[F], F]: ...
def tool(
    function: F | None = None,
    /,
    *,
    name: str | None = None,
    read_only: bool | None = None,
    destructive: bool | None = None,
    idempotent: bool | None = None,
    idempotency_key: BusinessKey | None = None,
    verify: ReadBack | None = None,
    settle: float = 0,
    ignore: Sequence[str] = (),
) -> F | Callable[[F], F]:
    """Records each run of a function, sync or async, and changes nothing about it.

    `idempotency_key` names the arguments that make one business operation, or is a function of
    the arguments. `verify` reads the effect back, for up to `settle` seconds until it passes.
    `ignore` names parameters that are not the model's, such as a connection.
    """

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        declaration = Declaration(
            name or function.__name__,
            {
                "description": inspect.getdoc(function),
                "read_only": read_only,
                "destructive": destructive,
                "idempotent": idempotent,
            },
            _key_function(idempotency_key, signature),
        )
        declared[declaration.name] = declaration
        bind = _binder(signature, {*_NOT_ARGUMENTS, *_names(ignore)})

        @never_raises
        def start(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Execution:
            arguments = bind(args, kwargs)
            attempt = begin(declaration.name, arguments, "decorator", declaration)
            return Execution(
                attempt, verify, settle, _defaults(signature) | arguments if verify else None
            )

        return cast(F, functools.wraps(function)(_recording(function, start)))

    return decorate if function is None else decorate(function)


def _recording(
    function: Callable[..., Any],
    start: Callable[[tuple[Any, ...], dict[str, Any]], Execution | None],
) -> Callable[..., Any]:
    async def run_async(*args: Any, **kwargs: Any) -> Any:
        if (execution := start(args, kwargs)) is None:
            return await function(*args, **kwargs)
        return await _finish(execution, lambda: function(*args, **kwargs))

    def run(*args: Any, **kwargs: Any) -> Any:
        if (execution := start(args, kwargs)) is None:
            return function(*args, **kwargs)
        scope.enter(execution.state, execution)
        try:
            result = function(*args, **kwargs)
        except BaseException as error:
            execution.__exit__(type(error), error, None)
            raise
        if type(result) not in _FINISHED:
            # Another decorator may hide that the function is async.
            later: object = (
                _finish(execution, lambda: result) if inspect.iscoroutine(result) else None
            )
            if (later := later or follow(execution, result)) is not None:
                scope.leave(execution)
                return later
            if inspect.isawaitable(result):
                # Its caller may use it in other ways than `await`, so it cannot be wrapped.
                execution.unknown("It returned an awaitable, whose end was not seen")
        execution.succeed(result)
        execution.__exit__(None, None, None)
        return result

    return run_async if inspect.iscoroutinefunction(function) else run


async def _finish(execution: Execution, work: Callable[[], Awaitable[Any]]) -> Any:
    scope.enter(execution.state, execution)
    try:
        result = await work()
    except BaseException as error:
        await execution.__aexit__(type(error), error, None)
        raise
    if type(result) not in _FINISHED and (later := follow(execution, result)) is not None:
        scope.leave(execution)
        return later
    execution.succeed(result)
    await execution.__aexit__(None, None, None)
    return result


def _binder(
    signature: inspect.Signature, ignored: set[str]
) -> Callable[[tuple[Any, ...], dict[str, Any]], dict[str, Any]]:
    """Names the arguments that were given. `Signature.bind` costs as much as all the rest."""
    parameters = signature.parameters.values()
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    rest = next((each.name for each in parameters if each.kind is each.VAR_POSITIONAL), None)
    ignored = ignored & signature.parameters.keys()

    def bind(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        arguments = dict(zip(names, args, strict=False), **kwargs) if args else {**kwargs}
        if rest and len(args) > len(names):
            arguments[rest] = args[len(names) :]
        for name in ignored:
            arguments.pop(name, None)
        return arguments

    return bind


def _key_function(
    key: BusinessKey | None, signature: inspect.Signature
) -> Callable[[Mapping[str, Any]], object] | None:
    if key is None:
        return None
    # A default is the same operation whether it is spelled out or not.
    defaults = _defaults(signature)
    if callable(key):
        return lambda arguments: key({**defaults, **arguments})
    names = _names(key)
    if not names or set(names) - signature.parameters.keys():
        raise ValueError(f"idempotency_key must name parameters of the tool, not {key!r}")
    return lambda arguments: [arguments.get(name, defaults.get(name)) for name in names]


def _defaults(signature: inspect.Signature) -> dict[str, Any]:
    parameters = signature.parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def _names(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
