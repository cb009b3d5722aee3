"""The one place where events are digested, masked and cut to size, whatever path they took.

    masker = Masker.from_env()
    event = masker.mask(raw_event)

In a raw event, `arguments`, `result`, a shown result's `excerpt` (give the whole result), a
check's `expected` and `observed`, and a tool's `input_schema` may each be text, JSON bytes or
any object. Digests that are missing are filled in. Masking an event again changes nothing.
"""

from callproof_formats.masking.masker import MODES, Masker, Mode

__all__ = ["MODES", "Masker", "Mode"]
