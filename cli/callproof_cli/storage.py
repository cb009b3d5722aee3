"""What the commands that use ClickHouse share."""

import functools
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import click
from clickhouse_connect.driver import Client
from clickhouse_connect.driver.exceptions import ClickHouseError

from callproof_cli.data_folder import DataFolder
from callproof_cli.options import Command, setting, settings_options
from callproof_connectors.clickhouse import ClickHouseSettings, StorageError, connect

clickhouse_options = settings_options(ClickHouseSettings, "clickhouse")


def clickhouse_or_data_options(function: Command) -> Command:
    """Passes `clickhouse`, which `--data` may name too."""

    @setting(
        "--data",
        type=click.Path(file_okay=False, path_type=Path),
        help="The folder of `callproof up`, running or not, in place of the ClickHouse flags.",
    )
    @clickhouse_options
    @functools.wraps(function)
    def with_data(data: Path | None, clickhouse: ClickHouseSettings, **arguments: Any) -> Any:
        return function(
            clickhouse=DataFolder(data).clickhouse() if data else clickhouse, **arguments
        )

    return with_data


@contextmanager
def connected(settings: ClickHouseSettings) -> Iterator[Client]:
    """A client whose failures end the command with their cause, and no traceback."""
    try:
        with closing(connect(settings)) as client:
            yield client
    except (StorageError, ClickHouseError) as error:
        raise click.ClickException(str(error)) from error
