"""The flags of commands that take in events which nobody has masked yet."""

import functools
from typing import Any

import click

from callproof_cli.options import Command, setting
from callproof_formats.masking import MODES, Masker, Mode


def masker_options(function: Command) -> Command:
    """Adds `--masking` and `--digest-key`, and passes `masker`."""

    @setting(
        "--masking",
        type=click.Choice(MODES),
        default="masked",
        help="masked hides secrets and personal data; digests keeps no content at all.",
    )
    @setting("--digest-key", help="Secret key of digests and masks. Use the one your agents use.")
    @functools.wraps(function)
    def with_masker(masking: Mode, digest_key: str | None, **arguments: Any) -> Any:
        return function(**arguments, masker=Masker.from_env(mode=masking, key=digest_key))

    return with_masker
