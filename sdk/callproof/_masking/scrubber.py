"""Replaces secrets and personal data in text and JSON with masks."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from callproof._masking.content import NOT_JSON, encode, parse
from callproof._masking.patterns import MASK, Rule, digits_of, kind_of_key, suspects

_MASK_DIGITS = 6
_SHORTEST_CARD = 10**13


class Scrubber:
    def __init__(self, digest: Callable[[bytes], str]) -> None:
        self._digest = digest

    def text(self, text: str) -> str:
        """JSON stays JSON, and text with nothing to mask stays exactly as it was."""
        rules = suspects(text)
        if (rules or "\\u" in text) and (value := parse(text)) is not NOT_JSON:
            try:
                masked = self._value(value)
                # Parsing drops all but the last of a repeated key, so the text is not cleared.
                return encode(masked).decode() if rules or masked != value else text
            except RecursionError:
                pass
        return self._prose(text, rules)

    def field(self, name: str, text: str) -> str:
        kind = kind_of_key(name)
        return self._mask(kind, text) if kind else self.text(text)

    def _prose(self, text: str, rules: list[Rule]) -> str:
        for rule in rules:
            text = rule.pattern.sub(partial(self._replace, rule), text)
        return text

    def _replace(self, rule: Rule, match: re.Match[str]) -> str:
        start, end = match.span(match.lastindex or 0)
        text = match.string
        if not rule.accepts(found := text[start:end]):
            return match[0]
        return text[match.start() : start] + self._mask(rule.kind, found) + text[end : match.end()]

    def _value(self, value: Any) -> Any:
        if isinstance(value, str):
            if value.lstrip().startswith(("{", "[")):
                return self.text(value)
            return self._prose(value, suspects(value))
        if isinstance(value, list):
            return [self._value(item) for item in value]
        if isinstance(value, dict):
            return self._object(value)
        if isinstance(value, int) and value >= _SHORTEST_CARD:
            masked = self._value(str(value))
            return value if masked.isdecimal() else masked
        return value

    def _object(self, fields: dict[str, Any]) -> dict[str, Any]:
        # Headers and variables often come as {"name": "DB_PASSWORD", "value": ...}.
        label = fields.get("name") or fields.get("key")
        masked = {}
        for key, item in fields.items():
            kind = kind_of_key(label if key == "value" and isinstance(label, str) else key)
            masked[self._value(key)] = self._whole(kind, item) if kind else self._value(item)
        return masked

    def _whole(self, kind: str, value: Any) -> Any:
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, list):
            return [self._whole(kind, item) for item in value]
        if isinstance(value, dict):
            return {self._value(key): self._whole(kind, item) for key, item in value.items()}
        return self._mask(kind, str(value))

    def _mask(self, kind: str, value: str) -> str:
        if not value or MASK.fullmatch(value):
            return value
        return f"[{kind}:{self._digest(_spelling(kind, value).encode())[:_MASK_DIGITS]}]"


def _spelling(kind: str, value: str) -> str:
    """One spelling, so that a value in an answer gets the mask that it got in a tool's result."""
    if kind == "secret":
        return value
    if kind == "email":
        return value.lower().replace("%40", "@")
    if kind == "phone":
        # Without the country code or the leading zero that stands in for it.
        return digits_of(value)[-9:] or value
    return re.sub(r"[ .-]", "", value)
