"""Flags that several commands share. Every flag has a `CALLPROOF_*` variable."""

import dataclasses
import functools
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from callproof_cli.errors import BadInputError
from callproof_schemas.settings import KafkaSettings, variable_for
from callproof_streams.engine.claims import ClaimExtractor
from callproof_streams.engine.policy import Policy, PolicyError, load_policy

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def setting(flag: str, *names: str, **attributes: Any) -> Decorator:
    """A `click.option` that `--some-flag` or `CALLPROOF_SOME_FLAG` sets."""
    attributes.setdefault("envvar", variable_for(flag.removeprefix("--").replace("-", "_")))
    return click.option(flag, *names, show_envvar=True, **attributes)


def settings_options(settings_class: type[Any], argument: str) -> Decorator:
    """Makes a flag of each field of a dataclass, and passes the instance as `argument`."""
    fields = dataclasses.fields(settings_class)

    def decorate(function: Command) -> Command:
        @functools.wraps(function)
        def with_settings(**arguments: Any) -> Any:
            try:
                settings = settings_class(
                    **{each.name: arguments.pop(each.name) for each in fields}
                )
            except ValueError as error:
                raise BadInputError(str(error)) from error
            return function(**arguments, **{argument: settings})

        command: Command = with_settings
        for each in reversed(fields):
            flag = "--" + each.name.replace("_", "-")
            command = setting(flag, default=each.default, help=each.metadata["help"])(command)
        return command

    return decorate


def is_given(parameter: str) -> bool:
    """Whether a flag or a variable set it."""
    source = click.get_current_context().get_parameter_source(parameter)
    return source is not click.core.ParameterSource.DEFAULT


def read_policy(path: Path | None) -> Policy:
    try:
        return load_policy(path) if path else Policy()
    except PolicyError as error:
        raise BadInputError(str(error)) from error


def _load_extractor(name: str | None) -> ClaimExtractor | None:
    if not name:
        return None
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise BadInputError(f"cannot load the extractor {name}: {error}") from error
    extractor: ClaimExtractor = found() if isinstance(found, type) else found
    if not callable(getattr(extractor, "extract", None)):
        raise BadInputError(f"the extractor {name} has no extract(text) method")
    return extractor


kafka_options = settings_options(KafkaSettings, "kafka")

policy_option = setting(
    "--policy",
    type=EXISTING_FILE,
    callback=lambda _context, _option, path: read_policy(path),
    help="Policy file (TOML).",
)

extractor_option = setting(
    "--extractor",
    metavar="MODULE:NAME",
    callback=lambda _context, _option, name: _load_extractor(name),
    help="Your own claim extractor, in place of the built-in one.",
)

rules_option = setting(
    "--rules",
    envvar="CALLPROOF_ALERTS_RULES",
    type=EXISTING_FILE,
    help="Alert rules, receivers and silences (TOML).",
)
