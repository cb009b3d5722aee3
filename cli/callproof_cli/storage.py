"""What the commands that use ClickHouse share."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import click
from clickhouse_connect.driver import Client
from clickhouse_connect.driver.exceptions import ClickHouseError

from callproof_cli.options import settings_options
from callproof_connectors.clickhouse import ClickHouseSettings, StorageError, connect

clickhouse_options = settings_options(ClickHouseSettings, "clickhouse")


@contextmanager
def connected(settings: ClickHouseSettings) -> Iterator[Client]:
    """A client whose failures end the command with their cause, and no traceback."""
    try:
        with closing(connect(settings)) as client:
            yield client
    except (StorageError, ClickHouseError) as error:
        raise click.ClickException(str(error)) from error
