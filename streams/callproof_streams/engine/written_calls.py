"""Finds tool calls that a model wrote into its text, in the notations that models leak."""

import re

_MAX_NAMES = 16
_NAME = r"([A-Za-z_][\w.\-]{0,127})"

# Each notation has a marker that is cheap to look for, since nearly all text has none.
_NOTATIONS = (
    ("{", re.compile(rf"""["'](?:name|tool|tool_name|function|action)["']\s?:\s?["']{_NAME}""")),
    ("<", re.compile(rf"""<(?:function=|invoke name=["']|tool_call>\s?){_NAME}""")),
    ("=", re.compile(rf"(?<![\w.\-]){_NAME}\(\w{{1,64}}=")),
    ("({", re.compile(rf"(?<![\w.\-]){_NAME}\(\{{")),
    ("Action Input:", re.compile(rf"Action: {_NAME}")),
    ("[TOOL_CALLS]", re.compile(rf"\[TOOL_CALLS\]{_NAME}")),
    ("functions.", re.compile(rf"to=functions\.{_NAME}")),
)


def find_written_calls(text: str) -> tuple[str, ...]:
    """Candidate names. Only one that is an offered tool means anything."""
    names = {
        name.removeprefix("functions."): None
        for marker, notation in _NOTATIONS
        if marker in text
        for name in notation.findall(text)
    }
    return tuple(names)[:_MAX_NAMES]
