"""Compiles one of our own schemas into a function that writes it, without walking the schema."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

from callproof_schemas.catalog import Schema
from callproof_schemas.decoder import indented

Encoder = Callable[[Any, bytes], bytes]
"""A record's bytes, after a header. Raises on a value that does not fit the schema."""


def _long(number: int) -> bytearray:
    zigzag, written = (number << 1) ^ (number >> 63), bytearray()
    if zigzag >> 64:
        raise OverflowError("a number does not fit in 64 bits")
    while zigzag > 0x7F:
        written.append(zigzag & 0x7F | 0x80)
        zigzag >>= 7
    written.append(zigzag)
    return written


def compile_encoder(schema: Schema) -> Encoder:
    """`schema` has no logical types, and its unions are of null and one type.

    Its names become code, so it must never come from outside.
    """
    compiler = _Compiler()
    lines = ["out = bytearray(header)", *compiler.write(schema, "record"), "return bytes(out)"]
    exec("\n".join(["def encode(record, header):", *indented(lines)]), compiler.scope)
    encoder: Encoder = compiler.scope["encode"]
    return encoder


class _Compiler:
    def __init__(self) -> None:
        self.scope: dict[str, Any] = {"long": _long, "flags": {False: 0, True: 1}}
        self._named: dict[str, Any] = {}
        self._variables = (f"v{number}" for number in count())

    def write(self, schema: Any, value: str) -> Iterator[str]:
        if isinstance(schema, list):
            null = schema.index("null")
            (other,) = (branch for branch in schema if branch != "null")
            yield from (f"if {value} is None: out.append({2 * null})", "else:")
            yield from indented([f"out.append({2 - 2 * null})", *self.write(other, value)])
        elif isinstance(schema, dict):
            if "name" in schema:
                self._named[schema["name"].rpartition(".")[2]] = schema
            yield from self._write_complex(schema, value)
        elif schema in ("string", "bytes"):
            yield f"data = {value}{'.encode()' * (schema == 'string')}"
            yield "if (n := len(data)) < 64: out.append(n + n)"
            yield from ("else: out += long(n)", "out += data")
        elif schema in ("int", "long"):
            yield f"if 0 <= {value} < 64: out.append({value} << 1)"
            yield f"else: out += long({value})"
        elif schema == "boolean":
            yield f"out.append(flags[{value}])"
        else:
            yield from self._write_complex(self._named[schema.rpartition(".")[2]], value)

    def _write_complex(self, schema: Any, value: str) -> Iterator[str]:
        item = next(self._variables)
        if schema["type"] == "record":
            for field in schema["fields"]:
                name = field["name"]
                has_default = "default" in field
                read = f".get({name!r}, {field['default']!r})" if has_default else f"[{name!r}]"
                yield from (f"{item} = {value}{read}", *self.write(field["type"], item))
        elif schema["type"] == "enum":
            self.scope[item] = {each: _long(at) for at, each in enumerate(schema["symbols"])}
            yield f"out += {item}[{value}]"
        elif schema["type"] in ("array", "map"):
            if schema["type"] == "map":
                loop = f"for key, {item} in {value}.items():"
                one = [*self.write("string", "key"), *self.write(schema["values"], item)]
            else:
                loop, one = f"for {item} in {value}:", [*self.write(schema["items"], item)]
            yield f"if n := len({value}):"
            yield from indented(["out += long(n)", loop, *indented(one)])
            yield "out.append(0)"
        else:
            yield from self.write(schema["type"], value)
