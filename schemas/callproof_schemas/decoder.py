"""Compiles one of our own schemas into a function that reads it, without walking the schema."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

from callproof_schemas.catalog import Schema

Decoder = Callable[[bytes, int], tuple[Any, int]]
"""From an offset, a record and the offset after it. Raises on damaged bytes, or gives an offset
past their end."""

_MAX_VARINT_BITS = 70


def _varint(data: bytes, at: int) -> tuple[int, int]:
    number = 0
    for shift in range(0, _MAX_VARINT_BITS, 7):
        byte = data[at]
        at += 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80 and number < 1 << 64:
            return number, at
    raise ValueError("a number is too long")


def _refuse() -> None:
    raise ValueError("a length or an index is out of range")


def compile_decoder(schema: Schema) -> Decoder:
    """`schema` has no logical types. Its names become code, so it must never come from outside."""
    lines = [*_Compiler().read(schema, "record"), "return record, at"]
    scope: dict[str, Any] = {"varint": _varint, "refuse": _refuse}
    exec("\n".join(["def decode(data, at):", *indented(lines)]), scope)
    decoder: Decoder = scope["decode"]
    return decoder


def indented(lines: Iterator[str] | list[str]) -> list[str]:
    return [f" {line}" for line in lines]


# Leaves `n` zigzagged: twice a number that is not negative.
_VARINT = ("n = data[at]", "if n < 128: at += 1", "else: n, at = varint(data, at)")
_UNSIGNED = (*_VARINT, "if n & 1: refuse()")


class _Compiler:
    def __init__(self) -> None:
        self._named: dict[str, Any] = {}
        self._variables = (f"v{number}" for number in count())

    def read(self, schema: Any, into: str) -> Iterator[str]:
        if isinstance(schema, list):
            yield from ("n = data[at]", "at += 1")
            for index, branch in enumerate(schema):
                yield f"{'elif' if index else 'if'} n == {2 * index}:"
                yield from indented(self.read(branch, into))
            yield "else: refuse()"
        elif isinstance(schema, dict):
            if "name" in schema:
                self._named[schema["name"].rpartition(".")[2]] = schema
            yield from self._read_complex(schema, into)
        elif schema in ("string", "bytes"):
            text = ".decode()" * (schema == "string")
            yield from (*_UNSIGNED, f"{into} = data[at:(at := at + (n >> 1))]{text}")
        elif schema in ("int", "long"):
            yield from (*_VARINT, f"{into} = (n >> 1) ^ -(n & 1)")
        elif schema == "boolean":
            yield from (f"{into} = data[at] != 0", "at += 1")
        elif schema == "null":
            yield f"{into} = None"
        else:
            yield from self._read_complex(self._named[schema.rpartition(".")[2]], into)

    def _read_complex(self, schema: Any, into: str) -> Iterator[str]:
        if schema["type"] == "record":
            names = {field["name"]: next(self._variables) for field in schema["fields"]}
            for field in schema["fields"]:
                yield from self.read(field["type"], names[field["name"]])
            yield f"{into} = {{{', '.join(f'{name!r}: {each}' for name, each in names.items())}}}"
        elif schema["type"] == "enum":
            yield from (*_UNSIGNED, f"{into} = {tuple(schema['symbols'])!r}[n >> 1]")
        elif schema["type"] in ("array", "map"):
            yield from self._read_blocks(schema, into)
        else:
            yield from self.read(schema["type"], into)

    def _read_blocks(self, schema: Any, into: str) -> Iterator[str]:
        left, key, item = (next(self._variables) for _ in range(3))
        if schema["type"] == "map":
            one = [*self.read("string", key), *self.read(schema["values"], item)]
            empty, add = "{}", f"{into}[{key}] = {item}"
        else:
            one, empty, add = [*self.read(schema["items"], item)], "[]", f"{into}.append({item})"
        block = [
            *_VARINT,
            "if not n: break",
            f"{left} = (n + 1) >> 1",
            # A negative count is followed by the block's size in bytes.
            "if n & 1: n, at = varint(data, at)",
            f"for _ in range({left}):",
            *indented([*one, add]),
        ]
        yield from (f"{into} = {empty}", "while True:", *indented(block))
