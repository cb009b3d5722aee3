"""How commands fail. A plain `click.ClickException` exits with 1."""

import click


class BadInputError(click.ClickException):
    """A file, flag or setting is wrong."""

    exit_code = 2
