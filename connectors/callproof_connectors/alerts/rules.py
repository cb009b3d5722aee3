"""The rules file: rules, receivers and silences."""

import tomllib
from collections.abc import Iterable
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field, ValidationError, model_validator

from callproof_connectors.alerts.labels import Selector, has_label
from callproof_schemas import topics
from callproof_streams.engine.policy import Duration, Section, describe_problems

DEFAULT_RULES = files(__package__) / "default-rules.toml"

_MINUTE_MS = 60_000
_ALERT_LABELS = ("alertname", "severity", "owner", "late", "overflow")

Period = Annotated[Duration, Field(ge=1000)]


class RulesError(ValueError):
    """The rules file, or a variable that it names, is wrong. The message holds no secret."""


class Rule(Selector):
    name: Annotated[str, Field(min_length=1, max_length=100)]
    source: Literal["anomalies", "dead-letters"] = "anomalies"
    severity: Literal["info", "warning", "critical"] = "critical"
    group_by: tuple[str, ...] = ()
    count_by: tuple[str, ...] = ()
    window: Period = 15 * _MINUTE_MS
    hold: Duration = 0
    count: Annotated[int, Field(ge=1)] = 1
    rate: Annotated[float, Field(gt=0, le=1)] | None = None
    of: Literal["calls", "claims"] = "calls"
    min_volume: Annotated[int, Field(ge=1)] = 20
    advice: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = (*self.match, *self.ignore, *self.group_by, *self.count_by)
        _refuse(f"{self.source} have", (name for name in names if not has_label(self.source, name)))
        if "severity" in self.group_by:
            raise ValueError("an alert takes its rule's severity; write a rule for each instead")
        if self.rate is None and self.model_fields_set & {"of", "min_volume"}:
            raise ValueError("`of` and `min_volume` need a `rate`")
        if self.rate is not None and self.source != topics.ANOMALIES:
            raise ValueError(f"{self.source} can be counted, and have no rate")
        return self

    @cached_property
    def counted_by(self) -> tuple[str, ...]:
        """The threshold applies to each combination of these labels."""
        return tuple(dict.fromkeys(("owner", *self.group_by, *self.count_by)))


class Receiver(Selector):
    """Selects alerts by their own labels."""

    type: Literal["alertmanager", "slack", "webhook"]
    url: str | None = None
    url_env: str | None = None
    secret_env: str | None = None
    repeat: Period | None = None
    min_firing: Duration | None = None
    late: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.url is None) == (self.url_env is None):
            raise ValueError("give either `url` or `url_env`")
        if self.type == "slack" and self.url:
            raise ValueError("a Slack URL is a secret; name its variable in `url_env`")
        if (self.type == "webhook") != bool(self.secret_env):
            raise ValueError("a webhook needs `secret_env`, and no other receiver takes it")
        return self

    @property
    def repeat_ms(self) -> int:
        # Alertmanager keeps alerts in memory only, and learns of them again by this refresh.
        return self.repeat or (15_000 if self.type == "alertmanager" else 240 * _MINUTE_MS)

    @property
    def min_firing_ms(self) -> int:
        # Alertmanager tells nobody of an alert that ends within its `group_wait`.
        default = _MINUTE_MS if self.type == "alertmanager" else 0
        return default if self.min_firing is None else self.min_firing

    def takes(self, labels: dict[str, str]) -> bool:
        return self.selects(labels) and (self.late or "late" not in labels)


class Silence(Selector):
    """Selects records by their labels, and by the `alertname` of the rule that counts them."""

    until: AwareDatetime
    comment: str = ""

    @model_validator(mode="after")
    def _check(self) -> Self:
        sources = (topics.ANOMALIES, topics.DEAD_LETTERS)
        names = {*self.match, *self.ignore} - {"alertname"}
        _refuse("records have", (n for n in names if not any(has_label(s, n) for s in sources)))
        return self


def _default_rules() -> tuple[Rule, ...]:
    return tuple(map(Rule.model_validate, tomllib.loads(DEFAULT_RULES.read_text())["rules"]))


class Rules(Section):
    max_age: Period = 30 * _MINUTE_MS
    rules: tuple[Rule, ...] = Field(default_factory=_default_rules)
    receivers: dict[str, Receiver] = Field(default_factory=dict)
    silences: tuple[Silence, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        known = {*_ALERT_LABELS, *(name for rule in self.rules for name in rule.group_by)}
        for name, receiver in self.receivers.items():
            if unknown := {*receiver.match, *receiver.ignore} - known:
                raise ValueError(
                    f"receiver {name} selects by {', '.join(sorted(unknown))}, "
                    "which no rule has in `group_by`"
                )
        return self

    @property
    def topics(self) -> set[str]:
        """What must be read to evaluate these rules."""
        volumes = {rule.of for rule in self.rules if rule.rate}
        return {topics.ANOMALIES, topics.DEAD_LETTERS, *volumes}


def _refuse(who_has: str, unknown_labels: Iterable[str]) -> None:
    if unknown := sorted(unknown_labels):
        raise ValueError(f"{who_has} no label {', '.join(unknown)}")


def load_rules(path: Path | None) -> Rules:
    if path is None:
        return Rules()
    try:
        return Rules.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        raise RulesError(f"{path}: {describe_problems(error).removeprefix(': ')}") from error
    except (OSError, ValueError) as error:
        raise RulesError(f"{path}: {error}") from error
