"""The worker's own record on the state topic: how far a partition has got."""

import msgspec

from callproof_schemas.admin import SetupError

KEY = b"_checkpoint"
VERSION = 1


class _Versioned(msgspec.Struct, frozen=True, kw_only=True):
    version: int = VERSION


class Checkpoint(_Versioned, frozen=True, kw_only=True):
    clock_ms: int = 0
    lineage: str = ""
    """Tells this topic from another of the same name, for a cache."""
    offsets: dict[str, int]
    """The next offset to process, by input topic without its prefix."""

    def to_bytes(self) -> bytes:
        return msgspec.json.encode(self)

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Checkpoint":
        try:
            if (version := msgspec.json.decode(stored, type=_Versioned).version) > VERSION:
                raise SetupError(
                    f"the state topic holds a checkpoint of format {version}, and this release "
                    f"reads up to {VERSION}. Upgrade this worker."
                )
            return msgspec.json.decode(stored, type=cls)
        except msgspec.DecodeError as error:
            raise SetupError(f"the state topic holds an unreadable checkpoint: {error}") from error
