"""The templates, which escape all that they are given, and the links between pages."""

from datetime import datetime
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel

from callproof_connectors.queries.periods import RANGES
from callproof_connectors.queries.timeline import CallEntry
from callproof_connectors.queries.tones import tone_of

DEFAULT_RANGE = "24h"


def link(path: str, asked: BaseModel | None = None, **changes: object) -> str:
    parameters = (asked.model_dump(exclude_defaults=True) if asked else {}) | changes
    if parameters.get("range") == DEFAULT_RANGE:
        del parameters["range"]
    return f"{path}?{urlencode(parameters)}".removesuffix("?")


def _conversation_link(conversation_id: str, **query: object) -> str:
    # A browser takes these for folders, however they are escaped.
    if conversation_id in (".", ".."):
        return link("/conversations", None, id=conversation_id, **query)
    return link(f"/conversations/{quote(conversation_id, safe='')}", None, **query)


def _duration(start: datetime, end: datetime) -> str:
    seconds = max(0, (end - start).total_seconds())
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1)):
        if seconds >= length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds * 1000:.0f} ms"


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(
    ranges_offered=RANGES, link=link, conversation_link=_conversation_link, duration=_duration
)
_templates.filters.update(
    tone=tone_of,
    number="{:,}".format,
    words=lambda name: name.replace("_", " "),
    percent=lambda share: "–" if share is None else f"{share:.1%}",
)
_templates.tests.update(call=lambda entry: isinstance(entry, CallEntry))


def render(template: str, **values: object) -> str:
    return _templates.get_template(template).render(values)
