"""Which fields of an event hold content, and what becomes of each."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, Literal, Self, cast, get_args

from callproof_formats.given import INCOMPLETE, MAX_GIVEN, given_values
from callproof_formats.masking.content import (
    NOT_JSON,
    as_text,
    canonical,
    cut,
    encode,
    parse,
    shrink,
)
from callproof_formats.masking.scrubber import Scrubber
from callproof_schemas import topics
from callproof_schemas.digest_key import PROCESS_KEY, DigestKey, load_digest_key
from callproof_schemas.limits import MAX_EVENT_BYTES, MAX_LABEL_CHARS, MAX_NAME_CHARS
from callproof_schemas.records import Event, Labels, ModelOutput

Mode = Literal["masked", "digests", "off"]
MODES: tuple[Mode, ...] = get_args(Mode)

CONTENT_CHARS = 256 * 1024
REQUEST_CHARS = 8192
NOTE_CHARS = 2048
EXCERPT_CHARS = 512
_MAX_ENTRIES = 64

# Made by programs, and many: masking them would cost much and find nothing.
_IDS = frozenset(
    {"event_id", "producer_id", "execution_id", "response_id", "item_id", "trace_id"}
    | {"call_id", "former_call_id", "parent_call_id"}
    | {"arguments_digest", "result_digest", "schema_version", "key_id"}
)
_NAMES = frozenset(
    {"conversation_id", "request_id", "subject", "idempotency_key"}
    | {"agent", "model", "tool", "name", "tool_choice"}
)
_PLAIN = frozenset(
    {"type", "phase", "executor", "outcome", "finish", "category", "output_check", "blind_spot"}
    | {"occurred_at", "seq", "attempt"}
)
_CONTENT = {
    **dict.fromkeys(("text", "arguments", "result"), CONTENT_CHARS),
    **dict.fromkeys(("user_request", "input_schema"), REQUEST_CHARS),
    **dict.fromkeys(("message", "note", "description"), NOTE_CHARS),
    **dict.fromkeys(("excerpt", "expected", "observed"), EXCERPT_CHARS),
}
_DIGESTS = {"arguments": "arguments_digest", "result": "result_digest", "excerpt": "result_digest"}
_IS_VALUE = re.compile(
    rf"(?:label|today):[\w-]{{1,24}}|(?=\S*[\d/])\S{{1,120}}|{INCOMPLETE}|"
).fullmatch
_MAPS = frozenset({"attributes", "versions", "os_permissions"})


class Masker:
    """Safe to share between threads."""

    def __init__(self, *, mode: Mode = "masked", key: DigestKey | str = PROCESS_KEY) -> None:
        if mode not in MODES:
            raise ValueError(f"masking must be one of {', '.join(MODES)}, not {mode!r}")
        self.mode = mode
        self.key = DigestKey(key) if isinstance(key, str) else key
        secret = hashlib.blake2b(os.fsencode(self.key.secret)).digest()
        self._hash = hashlib.blake2b(key=secret, digest_size=16)
        self.key_id = ("local-" if self.key.is_generated else "") + self._digest(b"key id")[:8]
        self._scrubber = Scrubber(self._digest)
        self._short = lru_cache(maxsize=4096)(self._short_text)
        # An agent sends the same system prompt with every request.
        self._given = lru_cache(maxsize=16)(self._given_values)
        self._identifier = lru_cache(maxsize=4096)(self.identifier)

    @cached_property
    def withholding(self) -> "Masker":
        return Masker(mode="digests", key=self.key)

    @classmethod
    def from_env(cls, *, mode: Mode | None = None, key: str | None = None) -> Self:
        """Reads `CALLPROOF_MASKING` and `CALLPROOF_DIGEST_KEY` for what is not given."""
        return cls(
            mode=mode or cast(Mode, os.environ.get("CALLPROOF_MASKING") or "masked"),
            key=load_digest_key(key),
        )

    def mask(self, event: Event) -> Event:
        """Returns a copy that is fit to publish."""
        masked = cast(Event, self._record(event))
        masked["key_id"] = masked.get("key_id") or self.key_id
        if labels := masked.get("labels"):
            _fit_labels(labels)
        if masked["type"] == topics.MODEL_OUTPUT:
            if self.mode == "digests" and event.get("text"):
                masked["text_withheld"] = True
            _fit_output(masked)
        return masked

    def digest(self, content: object) -> str:
        """The same for an object and its JSON text, whatever the key order and spacing."""
        text = as_text(content)
        value = parse(text)
        if isinstance(value, str):
            return self.digest(value)
        return self._digest(text.strip().encode() if value is NOT_JSON else canonical(value))

    def identifier(self, value: str) -> str:
        """How a conversation id or a subject is stored: as it is, unless it needs masking.

        Then it becomes a whole digest, since two people must never share one.
        """
        name = self._name(value)
        if self.mode == "off" or self._scrubber.text(name) == name:
            return name
        return f"[id:{self._digest(name.encode())}]"

    def text(self, content: object, limit: int = NOTE_CHARS) -> str:
        """Masked, in at most `limit` characters. JSON that is too long stays JSON."""
        text = as_text(content)
        if len(text) <= limit and len(text := self._scrub(text)) <= limit:
            return text
        if isinstance(value := parse(text), dict | list):
            with suppress(RecursionError):
                masked = parse(self._scrub(encode(shrink(value, limit)).decode()))
                # Again, since masks can be longer than what they hide.
                return encode(shrink(masked, limit)).decode()
        return self._scrub_ends(text, limit)

    def _scrub_ends(self, text: str, limit: int) -> str:
        """A log's verdict and a message's claim often stand at the end."""
        if limit < REQUEST_CHARS:
            return cut(self._scrub(cut(text, limit)), limit)
        room = limit // 4
        # Masked with what precedes it, since half of a secret matches no pattern.
        tail = self._scrub(text[-2 * room :])[-room:]
        tail = tail.partition("\n")[2] or tail.partition(" ")[2]
        head = cut(self._scrub(cut(text, limit - room - 1)), limit - room - 1)
        return f"{head}\n{tail}"

    def _given_values(self, context: str) -> list[str]:
        """Values that were taken from a text before stay as they are."""
        lines = context.split("\n")
        if all(_IS_VALUE(line) for line in lines):
            return [self._scrub(line) for line in lines if line][: MAX_GIVEN + 1]
        values = given_values(self._scrub(as_text(context[:CONTENT_CHARS])))
        return (
            [*values, INCOMPLETE] if len(context) > CONTENT_CHARS or INCOMPLETE in lines else values
        )

    def _scrub(self, text: str) -> str:
        return text if self.mode == "off" else self._scrubber.text(text)

    def _record(self, record: Mapping[str, Any]) -> dict[str, Any]:
        masked = dict(record)
        for field, value in record.items():
            if value is None or field in _PLAIN:
                continue
            if field in _NAMES:
                masked[field] = self._identifier(value)
            elif field in _IDS:
                if len(value) > MAX_NAME_CHARS or not value.isascii():
                    masked[field] = self._name(value)
            elif field == "given":
                masked[field] = None if self.mode == "digests" else self._given("\n".join(value))
            elif field in _CONTENT:
                self._content(masked, field, value)
            else:
                masked[field] = self._other(field, value)
        return masked

    def _content(self, record: dict[str, Any], field: str, value: object) -> None:
        text = as_text(value)
        if (digest := _DIGESTS.get(field)) and not record.get(digest):
            record[digest] = self.digest(text)
        if self.mode == "digests":
            record[field] = None
            return
        if field in ("text", "user_request"):
            # Korean that has passed through macOS may be stored letter by letter.
            text = unicodedata.normalize("NFC", text)
        if field in ("expected", "observed") and self.mode == "masked":
            text = self._scrubber.field(record["name"], cut(text, CONTENT_CHARS))
        record[field] = self.text(text, _CONTENT[field])

    def _other(self, field: str, value: object) -> object:
        if isinstance(value, str):
            return self._short("", cut(value, NOTE_CHARS))
        if isinstance(value, list):
            entries = value[:_MAX_ENTRIES] if field == "checks" else value
            return [self._record(entry) for entry in entries]
        if not isinstance(value, dict):
            return value
        if field in _MAPS:
            return {
                self._short("", cut(key, NOTE_CHARS)): self._short(key, cut(item, NOTE_CHARS))
                for key, item in islice(value.items(), _MAX_ENTRIES)
            }
        return None if field == "environment" and self.mode == "digests" else self._record(value)

    def _short_text(self, name: str, text: str) -> str:
        text = as_text(text)
        return cut(text if self.mode == "off" else self._scrubber.field(name, text), MAX_NAME_CHARS)

    def _name(self, value: str) -> str:
        name = as_text(value)
        if len(name) <= MAX_NAME_CHARS:
            return name
        # Not keyed: it only keeps long names apart, and in the same way for every process.
        return f"{name[:200]}~{hashlib.sha256(name.encode()).hexdigest()[:32]}"

    def _digest(self, data: bytes) -> str:
        state = self._hash.copy()
        state.update(data)
        return state.hexdigest()


def _fit_labels(labels: Labels) -> None:
    if not (attributes := labels.get("attributes")):
        return
    room = MAX_LABEL_CHARS - sum(len(each) for each in labels.values() if isinstance(each, str))
    for key, value in list(attributes.items()):
        room -= len(key) + len(value)
        if room < 0:
            del attributes[key]


def _fit_output(event: ModelOutput) -> None:
    """Only a model output holds lists without a bound. It loses what matters least, first."""
    prompt = event.get("prompt") or {}
    tools, shown = prompt.get("tools") or [], event.get("shown") or []
    if not tools and not shown:
        return
    definitions = [tool["definition"] for tool in tools if tool.get("definition")]
    losses: tuple[tuple[list[Any], str], ...] = (
        (definitions, "input_schema"),
        (definitions, "description"),
        (shown, "excerpt"),
        ([prompt], "tools"),
        ([event], "shown"),
    )
    for records, field in losses:
        # Avro takes less room than JSON.
        if len(encode(event)) <= MAX_EVENT_BYTES:
            return
        for record in records:
            record[field] = None
