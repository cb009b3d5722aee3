"""Finds the events in a streamed body as its chunks pass by."""

import base64
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator

from callproof_formats.parts import decode

Piece = tuple[bytes, bytes | None]
"""Bytes of the body, and the data of the event that they complete."""


class Framing(ABC):
    def __init__(self) -> None:
        self._unfinished = bytearray()

    def split(self, chunk: bytes) -> list[Piece]:
        """Cuts the chunk after each event, so that none is seen before its reader gets it."""
        buffer = self._unfinished
        start, passed = 0, len(buffer)
        buffer += chunk
        pieces: list[Piece] = []
        for end in self._ends(buffer, passed):
            pieces.append((bytes(buffer[passed:end]), self._data(bytes(buffer[start:end]))))
            start = passed = end
        if passed < len(buffer):
            pieces.append((bytes(buffer[passed:]), None))
        del buffer[:start]
        return pieces

    def rest(self) -> bytes | None:
        """The data of a last event that lacks its ending."""
        return None

    @abstractmethod
    def _ends(self, buffer: bytearray, searched: int) -> Iterator[int]:
        """Where each complete event ends. None ends in the first `searched` bytes."""

    @abstractmethod
    def _data(self, event: bytes) -> bytes | None: ...


class ServerSentEvents(Framing):
    _BLANK_LINE = re.compile(rb"\n\n|\n\r\n?|\r\r")

    def rest(self) -> bytes | None:
        return self._data(bytes(self._unfinished))

    def _ends(self, buffer: bytearray, searched: int) -> Iterator[int]:
        return (match.end() for match in self._BLANK_LINE.finditer(buffer, max(searched - 1, 0)))

    def _data(self, event: bytes) -> bytes | None:
        lines = [line[5:].strip() for line in event.splitlines() if line.startswith(b"data:")]
        return b"\n".join(lines) or None


class AwsEventStream(Framing):
    """Bedrock's frames: total length, length of headers, checksum, headers, payload, checksum."""

    _PRELUDE_BYTES = 12

    def _ends(self, buffer: bytearray, searched: int) -> Iterator[int]:
        end = 0
        while len(buffer) - end >= self._PRELUDE_BYTES:
            end += max(int.from_bytes(buffer[end : end + 4]), self._PRELUDE_BYTES)
            if end <= len(buffer):
                yield end

    def _data(self, event: bytes) -> bytes | None:
        payload = decode(event[self._PRELUDE_BYTES + int.from_bytes(event[4:8]) : -4])
        # Only an exception's frame has no `bytes`.
        return base64.b64decode(payload["bytes"]) if "bytes" in payload else b'{"type":"error"}'
