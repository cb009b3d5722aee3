"""The labels of a record, and selecting by them."""

from collections.abc import Mapping
from typing import Annotated, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from callproof_schemas import SEVERITIES, topics
from callproof_schemas.records import AnyRecord, Layer, Owner
from callproof_streams.engine.kinds import KINDS
from callproof_streams.engine.policy import Section

Labels = dict[str, str]

ATTRIBUTE = "attributes."

_NESTED = ("tenant", "subject", "release", "prompt_version", "trace_id")
_COMMON = ("agent", "model", "conversation_id", "request_id", *_NESTED)
_OF_CALLS = (*_COMMON, "tool", "call_id")
_NAMES = {
    topics.CLAIMS: _COMMON,
    topics.CALLS: _OF_CALLS,
    topics.ANOMALIES: (*_OF_CALLS, "kind", "reason", "severity", "confirmed", "layer", "owner"),
    topics.DEAD_LETTERS: ("topic", "cause", "owner", "conversation_id"),
}
_VALUES = {
    "kind": tuple(KINDS),
    "severity": SEVERITIES,
    "owner": get_args(Owner),
    "layer": get_args(Layer),
    "confirmed": ("true", "false"),
    "late": ("true",),
}


def has_label(topic: str, name: str) -> bool:
    return name in _NAMES[topic] or (name.startswith(ATTRIBUTE) and topic != topics.DEAD_LETTERS)


def labels_of(record: AnyRecord) -> Labels:
    """Without the empty ones."""
    nested = (record["type"] != topics.DEAD_LETTERS and record.get("labels")) or {}
    labels = {
        name: _text(value)
        for name in _NAMES[record["type"]]
        if (value := (nested if name in _NESTED else record).get(name)) not in (None, "")
    }
    for name, value in (nested.get("attributes") or {}).items():
        labels[ATTRIBUTE + name] = value
    return labels


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _flatten(table: object) -> object:
    """TOML reads `attributes.env = "prod"` as a table in a table, and one value needs no list."""
    if not isinstance(table, dict):
        return table
    flat = dict(table)
    if isinstance(flat.get("attributes"), dict):
        flat |= {ATTRIBUTE + name: value for name, value in flat.pop("attributes").items()}
    return {
        name: [
            _text(each) if isinstance(each, int) else each
            for each in (value if isinstance(value, list) else [value])
        ]
        for name, value in flat.items()
    }


def _check_values(conditions: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    for name, allowed in _VALUES.items():
        for value in conditions.get(name, ()):
            if not any(_fits(each, (value,)) for each in allowed):
                raise ValueError(f"{name} is never {value!r}; it is one of {', '.join(allowed)}")
    return conditions


Conditions = Annotated[
    dict[str, Annotated[tuple[str, ...], Field(min_length=1)]],
    BeforeValidator(_flatten),
    AfterValidator(_check_values),
]


class Selector(Section):
    """Every label in `match` must fit, and none in `ignore`. A missing label is ""."""

    match: Conditions = Field(default_factory=dict)
    ignore: Conditions = Field(default_factory=dict)

    def selects(self, labels: Mapping[str, str]) -> bool:
        for name, patterns in self.match.items():
            if not _fits(labels.get(name, ""), patterns):
                return False
        for name, patterns in self.ignore.items():
            if _fits(labels.get(name, ""), patterns):
                return False
        return True

    def limited_to(self, topic: str) -> "Selector":
        """Without the conditions on labels that the topic's records lack."""
        return Selector.model_construct(
            match={name: each for name, each in self.match.items() if has_label(topic, name)},
            ignore={name: each for name, each in self.ignore.items() if has_label(topic, name)},
        )


def _fits(value: str, patterns: tuple[str, ...]) -> bool:
    for pattern in patterns:
        if value == pattern or (pattern.endswith("*") and value.startswith(pattern[:-1])):
            return True
    return False
