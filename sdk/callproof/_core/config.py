"""What `configure` sets, and the variables that stand in for it."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from callproof_formats.masking import Masker, Mode
from callproof_schemas.settings import KafkaSettings, variable_for

_PARSERS: dict[str, Callable[[Any], object]] = {
    "agent": str,
    "release": str,
    "url": str,
    "file": lambda path: Path(path).expanduser().absolute(),
    "policy": lambda path: Path(path).expanduser().absolute(),
    "spool_dir": lambda path: Path(path).expanduser().absolute(),
    "spool_max_mb": float,
    "sample_rate": float,
    "exit_timeout": float,
}


@dataclass(frozen=True, kw_only=True)
class Config:
    masker: Masker
    kafka: KafkaSettings
    agent: str = "agent"
    release: str | None = None
    url: str | None = None
    file: Path | None = None
    policy: Path | None = None
    spool_dir: Path = Path("~/.local/state/callproof/spool")
    spool_max_mb: float = 256
    sample_rate: float = 1
    exit_timeout: float = 5

    def __post_init__(self) -> None:
        if not 0 <= self.sample_rate <= 1:
            raise ValueError(f"sample_rate must be from 0 to 1, not {self.sample_rate}")
        if self.url and not self.url.startswith(("http://", "https://")):
            raise ValueError("url must begin with http:// or https://")
        for name in ("spool_max_mb", "exit_timeout"):
            if not 0 < getattr(self, name) < 1e9:
                raise ValueError(f"{name} must be above 0, not {getattr(self, name)}")

    @classmethod
    def from_env(
        cls,
        *,
        kafka: KafkaSettings | None = None,
        masking: Mode | None = None,
        digest_key: str | None = None,
        **given: object,
    ) -> Self:
        """What is given wins over its variable."""
        values: dict[str, Any] = {}
        for name, parse in _PARSERS.items():
            value = given.get(name)
            if value is None and not (name in ("file", "url") and (kafka or given.get("url"))):
                value = os.environ.get(variable_for(name)) or None
            try:
                if value is not None:
                    values[name] = parse(value)
            except ValueError:
                raise ValueError(f"{name} must be a number, not {value!r}") from None
        return cls(
            masker=Masker.from_env(mode=masking, key=digest_key),
            kafka=kafka or KafkaSettings.from_env(),
            **values,
        )
