"""Drafts a policy file from the tools in transcripts and events."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from callproof_connectors.files.judging import judge
from callproof_connectors.files.reading import LoggedEvent
from callproof_formats.logs.format import Transcript
from callproof_formats.masking import Masker
from callproof_formats.parts import decode
from callproof_schemas.records import Event, ToolDefinition
from callproof_streams.engine.claims.observe.tools import profile_tool
from callproof_streams.engine.policy import NO_RULE

_HEADER = """\
# A draft. Each setting is what Callproof infers without a policy: correct the wrong ones.
# A setting behind a # is a proposal, and changes verdicts once it is switched on."""
_HINTS = ("description", "read_only", "destructive", "idempotent")
_MAX_KEY_ARGUMENTS = 8


@dataclass
class _Usage:
    hints: dict[str, Any] = field(default_factory=dict)
    states: Counter[str] = field(default_factory=Counter)
    always_given: list[str] | None = None


def draft_policy(entries: Iterable[Transcript | LoggedEvent]) -> str:
    """TOML that holds the names of tools and arguments, and no other content."""
    tools: dict[str, _Usage] = defaultdict(_Usage)
    for judged in judge(entries, masker=Masker()):
        for event in judged.events:
            _note_event(tools, event)
        for record in judged.records:
            if record["type"] == "calls":
                tools[record["tool"]].states[record["state"]] += 1
    sections = [_section(name, usage) for name, usage in sorted(tools.items()) if name]
    return "\n\n".join([_HEADER, *sections]) + "\n"


def _note_event(tools: dict[str, _Usage], event: Event) -> None:
    definitions: dict[str, ToolDefinition | None]
    if event["type"] == "model-output":
        offered = (event.get("prompt") or {}).get("tools") or []
        definitions = {tool["name"]: tool.get("definition") for tool in offered}
    else:
        definitions = {
            event["tool"]: event.get("definition") if event["type"] == "execution-start" else None
        }
    for name, definition in definitions.items():
        given = (definition or {}).items()
        tools[name].hints |= {
            hint: each for hint, each in given if hint in _HINTS and each is not None
        }
    if event["type"] != "tool-request" and event["type"] != "execution-start":
        return
    if (arguments := decode(event.get("arguments") or "")) is not None:
        usage = tools[event["tool"]]
        earlier = arguments if usage.always_given is None else usage.always_given
        usage.always_given = [name for name in earlier if name in arguments]


def _section(name: str, usage: _Usage) -> str:
    profile = profile_tool(name, NO_RULE, **usage.hints)
    states = ", ".join(f"{count:,} {state}" for state, count in usage.states.most_common())
    lines = [f"[tools.{quoted(name)}]", f"# Calls: {states or 'none'}."]
    if profile.kind == "unknown" and usage.hints.keys() <= {"description"}:
        lines.append('# effect = "write"  # Nothing says whether it reads, writes or destroys.')
        return "\n".join(lines)
    lines.append(f'effect = "{profile.effect}"')
    if profile.effect != "read":
        lines.append(f"repeatable = {str(profile.repeatable).lower()}")
        if usage.always_given and not profile.repeatable:
            names = ", ".join(map(quoted, usage.always_given[:_MAX_KEY_ARGUMENTS]))
            lines.append(f"# business_key = [{names}]  # Keep those that name the operation.")
    return "\n".join(lines)


def quoted(text: str) -> str:
    """A TOML string on one line, with nothing that a terminal would act on."""
    escaped = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08X}" for c in text)
    return f'"{"".join(escaped)}"'
