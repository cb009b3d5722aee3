"""The folder of `callproof up`, which other commands can use while it runs."""

import fcntl
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec

from callproof_cli.errors import BadInputError
from callproof_connectors.clickhouse import ClickHouseSettings


@dataclass(frozen=True)
class DataFolder:
    path: Path

    @property
    def log(self) -> Path:
        return self.path / "log.db"

    @property
    def alerts(self) -> Path:
        return self.path / "alerts.json"

    @property
    def own_clickhouse(self) -> ClickHouseSettings:
        return ClickHouseSettings(clickhouse_folder=str(self.path / "clickhouse"))

    @property
    def _login(self) -> Path:
        """Locked by the process that has the tables open, and says how to reach it."""
        return self.path / "login.json"

    def clickhouse(self) -> ClickHouseSettings:
        if not self._login.exists():
            raise BadInputError(f"{self.path} is not a folder of `callproof up`")
        with self._login.open("rb") as login:
            try:
                fcntl.flock(login, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return msgspec.json.decode(login.read(), type=ClickHouseSettings)
        return self.own_clickhouse

    @contextmanager
    def owned(self) -> Iterator[None]:
        from callproof_connectors.clickhouse.http_front import HttpFront

        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._login.open("ab") as login:
            try:
                fcntl.flock(login, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise BadInputError(f"{self.path} is in use by another `callproof up`") from error
            password = secrets.token_urlsafe()
            with HttpFront(str(self.path / "clickhouse"), "default", password) as front:
                shared = ClickHouseSettings(clickhouse_url=front.url, clickhouse_password=password)
                login.truncate(0)
                login.write(msgspec.json.encode(shared))
                login.flush()
                yield
