"""Regular expressions that users wrote, which must not be able to stop a process."""

from collections.abc import Callable
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

TIME_LIMIT_SECONDS = 0.05


@lru_cache(maxsize=1024)
def searcher(pattern: str) -> Callable[[str], bool]:
    """In linear time. A pattern that needs backtracking raises `TimeoutError` when it is slow."""
    try:
        linear = SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))
    except SchemaError:
        import regex

        compiled = regex.compile(pattern)
        return lambda text: bool(compiled.search(text, timeout=TIME_LIMIT_SECONDS, concurrent=True))
    return linear.isinstance_python
