"""What a route of the API or a page is."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

from clickhouse_connect.driver import Client
from pydantic import BaseModel, Field

from callproof_formats.masking import Masker
from callproof_schemas.limits import MAX_NAME_CHARS
from callproof_streams.engine.policy import Policy

Name = Annotated[str, Field(max_length=MAX_NAME_CHARS)]


class Store(NamedTuple):
    client: Client
    policy: Policy
    masker: Masker
    """The agents', so that an id which they digested is found by its original."""


class Route(NamedTuple):
    path: str
    parameters: type[BaseModel]
    """Those of the path and of the query."""
    answer: Callable[[Store, Any], BaseModel | str]
    """Runs on a thread. A model is sent as JSON, and text as HTML."""
    method: Literal["GET", "POST"] = "GET"
    """A POST also takes parameters from its body."""
