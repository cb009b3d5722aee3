"""Hooks a method of one object, leaving its class, and so every other client, alone."""

from collections.abc import Callable
from functools import partial
from typing import Any

Method = Callable[..., Any]


def intercept(target: Any, name: str, around: Method) -> None:
    """From now on `target.name(...)` calls `around(original, ...)`."""

    def inherited(*args: Any, **kwargs: Any) -> Any:
        # Looked up each time, because tracing libraries patch the class whenever they like.
        return getattr(type(target), name)(target, *args, **kwargs)

    getattr(target, name)  # An SDK that lacks the method is found out now.
    setattr(target, name, partial(around, vars(target).get(name, inherited)))


def release(target: object, name: str) -> None:
    """Undoes `intercept`, which ties the target into a reference cycle."""
    vars(target).pop(name, None)


def claim(target: object) -> bool:
    """True only the first time, so that wrapping twice hooks once."""
    is_new = "_callproof_hooked" not in vars(target)
    vars(target)["_callproof_hooked"] = True
    return is_new
