"""An event as the agent's thread leaves it: not yet checked, digested or masked."""

from msgspec import Struct

from callproof_formats.masking.content import Content
from callproof_schemas.records import Event


class RawEvent(Struct, gc=False):
    event: Event
    has_json_arguments: bool = False
    """For a request: its arguments are to be checked, against `schema` if there is one."""
    schema: Content | None = None
    requested: Content | None = None
    """For a start: the arguments that the model asked for."""
    withheld: bool = False
    """Only digests of its content may leave."""


def as_field(content: Content | None) -> str | None:
    """Lets a snapshot stand in a text field. Masking decodes it, off the agent's thread."""
    return content  # type: ignore[return-value]
