"""What the pages and the API's lists can be asked for."""

from collections.abc import Sequence
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BaseModel, Field

from callproof_connectors.clickhouse.triage import Mark
from callproof_connectors.queries.lists import STAGES
from callproof_connectors.queries.periods import Period, period_of
from callproof_connectors.web.rendering import DEFAULT_RANGE
from callproof_connectors.web.routing import Name
from callproof_schemas import SEVERITIES, VERDICTS
from callproof_schemas.records import CallState, Layer, Owner
from callproof_streams.engine.kinds import KINDS

PER_PAGE = 50


def _symbols(enum: Any) -> list[str]:
    return [each for each in get_args(enum) if each != "unrecognized"]


CHOICES: dict[str, Sequence[str]] = {
    "status": ("open", "resolved"),
    "severity": SEVERITIES[::-1],
    "kind": sorted(KINDS),
    "layer": _symbols(Layer),
    "owner": _symbols(Owner),
    "mark": _symbols(Mark),
    "verdict": (*VERDICTS, "checked"),
    "state": (*_symbols(CallState), "ended"),
    "reached": [*STAGES],
}


def _one_of(name: str) -> AfterValidator:
    def chosen(typed: str) -> str:
        if (value := typed.strip().lower()) and value not in CHOICES[name]:
            raise ValueError(f"expected one of {', '.join(CHOICES[name])}")
        return value

    return AfterValidator(chosen)


def _length(typed: str) -> str:
    period_of(length := typed.strip().lower())
    return length


class Recent(BaseModel):
    range: Annotated[str, AfterValidator(_length)] = DEFAULT_RANGE

    @property
    def period(self) -> Period:
        return period_of(self.range)


class Paged(Recent):
    page: int = Field(1, ge=1, le=10**6)

    @property
    def window(self) -> dict[str, int]:
        return {"offset": (self.page - 1) * PER_PAGE, "limit": PER_PAGE}


class Labelled(Paged):
    agent: Name = ""
    tenant: Name = ""
    release: Name = ""


class Anomalies(Labelled):
    status: Annotated[str, _one_of("status")] = "open"
    severity: Annotated[str, _one_of("severity")] = ""
    kind: Annotated[str, _one_of("kind")] = ""
    layer: Annotated[str, _one_of("layer")] = ""
    owner: Annotated[str, _one_of("owner")] = ""
    mark: Annotated[str, _one_of("mark")] = ""
    reason: Name = ""
    rule: Name = ""
    tool: Name = ""


class Claims(Labelled):
    verdict: Annotated[str, _one_of("verdict")] = ""
    reason: Name = ""


class Calls(Labelled):
    state: Annotated[str, _one_of("state")] = ""
    reached: Annotated[str, _one_of("reached")] = ""
    tool: Name = ""


class Conversations(Labelled):
    q: Name = Field("", description="An id, a subject, a tenant or some text.")
    subject: Name = ""


class OneAnomaly(BaseModel):
    conversation_id: Name
    anomaly_id: Name


class Marking(OneAnomaly):
    mark: Mark
    note: str = Field("", max_length=2000)
