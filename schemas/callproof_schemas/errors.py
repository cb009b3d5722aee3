"""The two ways a record fails to be read: for good, or for now."""


class UnreadableRecordError(ValueError):
    """The record will never be usable. `cause` is a short, stable name for why."""

    def __init__(self, cause: str, detail: str) -> None:
        super().__init__(f"{cause}: {detail}")
        self.cause = cause
        self.detail = detail


class RegistryError(Exception):
    """The schema registry is down or refuses us. The record may be fine: try again later."""
