"""The optional policy: deadlines, and what is known about each tool."""

import re
import tomllib
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from callproof_formats.patterns import searcher

Effect = Literal["read", "write", "destructive"]

_DURATION = re.compile(r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)")
UNIT_MS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}


class PolicyError(ValueError):
    """The policy file is wrong. The message names the line or the key."""


def parse_duration_ms(value: object) -> int:
    if not isinstance(value, str) or not (match := _DURATION.fullmatch(value.strip())):
        raise ValueError('expected a duration such as "500ms", "30s", "5m", "12h" or "3d"')
    return round(float(match[1]) * UNIT_MS[match[2]])


Duration = Annotated[int, BeforeValidator(parse_duration_ms)]
"""Written with a unit, held in milliseconds."""


class Section(BaseModel):
    """A table in a TOML file. A misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Deadlines(Section):
    stream: Duration = 120_000
    start: Duration = 60_000
    dispatch: Duration = 300_000
    approval: Duration = 3 * UNIT_MS["d"]
    execution: Duration = 600_000
    operation: Duration = 6 * UNIT_MS["h"]
    verification: Duration = 120_000
    settle: Duration = 10_000
    duplicate_window: Duration = 600_000


class Timing(Section):
    grace: Duration = 2000
    gap: Duration = 15_000
    turn: Duration = 600_000
    content: Duration = 30 * UNIT_MS["d"]
    idle: Duration = 30 * UNIT_MS["d"]


class ToolRule(Section):
    """Whatever is left out is inferred from the tool's name, description and annotations."""

    effect: Effect | None = None
    repeatable: bool | None = None
    business_key: tuple[str, ...] = ()
    complete_on: Literal["result", "verification"] = "result"
    accepted_is_done: bool | None = None
    claim_phrases: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    error_patterns: tuple[re.Pattern[str], ...] = ()
    deadlines: Deadlines = Deadlines()

    def shows_error(self, result: str) -> bool:
        """A pattern that runs out of time has not matched."""
        for pattern in self.error_patterns:
            with suppress(TimeoutError):
                if searcher(pattern.pattern)(result):
                    return True
        return False


NO_RULE = ToolRule()


class Claims(Section):
    ignore: tuple[Annotated[str, Field(pattern=r"\S")], ...] = ()


class Policy(Section):
    timing: Timing = Timing()
    deadlines: Deadlines = Deadlines()
    claims: Claims = Claims()
    tools: dict[str, ToolRule] = {}

    def rule(self, tool: str) -> ToolRule:
        return self.tools.get(tool, NO_RULE)

    def deadlines_of(self, tool: str) -> Deadlines:
        own = self.rule(tool).deadlines
        if not own.model_fields_set:
            return self.deadlines
        return self.deadlines.model_copy(update=own.model_dump(exclude_unset=True))

    @cached_property
    def longest_duplicate_window(self) -> int:
        return max(self.deadlines_of(tool).duplicate_window for tool in ("", *self.tools))

    @property
    def batch_ms(self) -> int:
        """How long events gather in mid-turn, so that a call is judged once, not at every step."""
        every = (self.deadlines, *map(self.deadlines_of, self.tools))
        shortest = min(self.timing.gap, *(ms for deadlines in every for _, ms in deadlines))
        return max(self.timing.grace, min(3 * self.timing.grace, shortest))


def describe_problems(error: ValidationError) -> str:
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg'].removeprefix('Value error, ')}"
        for problem in error.errors()
    )


def load_policy(path: Path) -> Policy:
    try:
        return Policy.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        raise PolicyError(f"{path}: {describe_problems(error)}") from error
    except (OSError, ValueError) as error:
        raise PolicyError(f"{path}: {error}") from error
