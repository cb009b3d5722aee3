"""Checks records that arrive as JSON, with pydantic models built from the `.avsc` files."""

from datetime import UTC, datetime, timedelta
from functools import cache, reduce
from operator import or_
from typing import Annotated, Any, Literal, cast

from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    create_model,
)

from callproof_schemas import topics
from callproof_schemas.catalog import AvroType, Schema, current_schema
from callproof_schemas.errors import UnreadableRecordError
from callproof_schemas.limits import check_event
from callproof_schemas.records import Event

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_aware_datetime: TypeAdapter[datetime] = TypeAdapter(AwareDatetime)


def _to_micros(value: object) -> object:
    if isinstance(value, str | datetime):
        return (_aware_datetime.validate_python(value) - _EPOCH) // timedelta(microseconds=1)
    return value


_SCALARS: dict[str, Any] = {
    "null": None,
    "boolean": bool,
    "int": Annotated[int, Field(ge=-(2**31), lt=2**31)],
    "long": Annotated[int, Field(ge=-(2**63), lt=2**63)],
    "timestamp-micros": Annotated[int, BeforeValidator(_to_micros)],
    "bytes": bytes,
    "string": str,
}


def parse_event(value: object) -> Event:
    """Validates one event from JSON and fills in its defaults."""
    try:
        event = cast(Event, _any_event().validate_python(value).model_dump())
    except ValidationError as error:
        # Without the offending values, which have not been masked yet.
        problems = (
            f"{'.'.join(map(str, problem['loc'][1:])) or 'type'}: {problem['msg']}"
            for problem in error.errors()
        )
        raise UnreadableRecordError("invalid_event", "; ".join(problems)) from None
    check_event(event)
    return event


@cache
def model_of(topic: str) -> type[BaseModel]:
    return _model(current_schema(topic), type=(Literal[topic], topic))


@cache
def _any_event() -> TypeAdapter[BaseModel]:
    union = reduce(or_, map(model_of, topics.INPUTS))
    by_type: Any = Annotated[union, Field(discriminator="type")]
    return TypeAdapter(by_type)


def _model(schema: Schema, **own: Any) -> type[BaseModel]:
    fields: dict[str, Any] = {
        field["name"]: (_annotation(field["type"]), field.get("default", ...))
        for field in schema["fields"]
    }
    return create_model(schema["name"], __config__=ConfigDict(extra="forbid"), **own, **fields)


def _annotation(avro: AvroType) -> Any:
    if isinstance(avro, str):
        return _SCALARS[avro]
    if isinstance(avro, list):
        return reduce(or_, map(_annotation, avro))
    match avro["type"]:
        case "record":
            return _model(avro)
        case "enum":
            return Literal[tuple(avro["symbols"])]
        case "array":
            return list[_annotation(avro["items"])]  # type: ignore[misc]
        case "map":
            return dict[str, _annotation(avro["values"])]  # type: ignore[misc]
    return _SCALARS[avro["logicalType"]]
