"""What the code that runs a tool knows about it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from callproof._core.safety import never_raises
from callproof._core.state import Ledger
from callproof_formats.masking import Masker
from callproof_formats.masking.content import Content, parse
from callproof_schemas.digest_key import PUBLIC_KEY
from callproof_schemas.records import ToolDefinition

_UNKEYED = Masker(key=PUBLIC_KEY)


@dataclass(frozen=True)
class Declaration:
    name: str
    definition: ToolDefinition
    key_of: Callable[[Mapping[str, Any]], object] | None = None
    """From a call's arguments, what makes it one business operation."""

    @never_raises
    def idempotency_key(self, ledger: Ledger, arguments: Content | None) -> str | None:
        if self.key_of is None:
            return None
        operation = [ledger.conversation_id, self.name, self.key_of(parse(arguments or "{}"))]
        masker = ledger.runtime.config.masker
        # It must be the same on every host, or a retry there would run twice.
        return (_UNKEYED if masker.key.is_generated else masker).digest(operation)


declared: dict[str, Declaration] = {}
"""The decorated tools, by name."""
