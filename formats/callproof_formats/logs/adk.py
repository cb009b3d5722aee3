"""A Google ADK session: events whose content is Gemini's."""

from collections.abc import Iterator

from callproof_formats.logs.building import Builder, one_by_one
from callproof_formats.logs.format import Found, LogFormat, Record
from callproof_formats.parts import Given, Json, mapping, mappings, string, text_or_empty
from callproof_formats.providers import gemini


def owns(value: Json) -> bool:
    return any("author" in event for event in mappings(value.get("events"))[:10])


def read(record: Record) -> Iterator[Found]:
    session, log = record.value, Builder("adk", record)
    log.id = string(session.get("id"))
    log.agent = string(session.get("app_name") or session.get("appName")) or log.agent
    # Instructions are filled in from the state, and are not in the session.
    log.hides_its_prompt = True
    log.add(Given(text_or_empty(session.get("state"))))
    for event in mappings(session["events"]):
        log.at(event, event.get("timestamp"))
        content = mapping(event.get("content"))
        if not content or event.get("partial"):
            continue
        for part in gemini.unknown_parts(content):
            log.unknown("a part", part)
        is_agents = event.get("author") != "user" and content.get("role") != "user"
        parts = gemini.read_message({**content, "role": "model" if is_agents else "user"})
        if is_agents:
            log.respond(parts)
        else:
            log.add(*parts)
    yield from log.finish()


FORMAT = LogFormat(name="adk", owns=owns, read=one_by_one(read))
