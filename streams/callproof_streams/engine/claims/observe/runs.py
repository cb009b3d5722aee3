"""Tests, builds, commits and the like: which commands run them, and what their output says."""

import re

import msgspec

from callproof_streams.engine.claims.concepts import load
from callproof_streams.engine.claims.model import Report


class RunKind(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of runs.toml, which explains the fields."""

    command: str
    failed: str
    passed: str
    silent: bool = False
    implied_by: str = ""
    lasting: bool = False


RUN_KINDS = msgspec.convert(load("runs"), dict[str, RunKind])
_FLAGS = re.VERBOSE | re.MULTILINE
_COLOUR = re.compile(r"\x1b\[[\d;]*+[A-Za-z]")
# Task runners put the task's name before each line.
_PREFIX = re.compile(r"^(?:\[[\w:-]{1,40}\] |[\w@/-]{1,40}:(?:test|lint|build)\S{0,20}: )", re.M)
_LINE_CHARS = 400
_MAX_COUNTS = 32


def kinds_of_command(command: str) -> list[str]:
    kinds = [name for name, kind in RUN_KINDS.items() if re.search(kind.command, command, _FLAGS)]
    return kinds[:-1] if len(kinds) > 1 and kinds[-1] == "task" else kinds


def read_reports(output: str) -> tuple[Report, ...]:
    lines = _PREFIX.sub("", _COLOUR.sub("", output)).splitlines()
    output = "\n".join([line[:_LINE_CHARS].rstrip() for line in lines if line.strip()])
    reports = []
    for name, kind in RUN_KINDS.items():
        passes = list(re.finditer(kind.passed, output, _FLAGS))
        failed = re.search(kind.failed, output, _FLAGS) is not None
        failed &= not (kind.lasting and passes)
        if passes or failed:
            counts = [int(each[each.lastindex][:9]) for each in passes if each.lastindex]
            reports.append(Report(name, not failed, tuple(counts[-_MAX_COUNTS:])))
    return tuple(reports)
