"""The tools of one conversation: which were offered when, and what each one does."""

from bisect import bisect_right, insort

from callproof_streams.engine.claims.model import ToolProfile
from callproof_streams.engine.claims.observe.tools import profile_tool
from callproof_streams.engine.facts import Definition, Fact, Output, Position, position_of, seq_of
from callproof_streams.engine.policy import Policy

Definitions = dict[str, tuple[tuple[bool, Position], Definition]]
"""By tool, each with its rank."""

_UNDEFINED = Definition(None, None, None, None)


class Toolbox:
    __slots__ = ("_definitions", "_offers", "_policy", "_profiles")

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._offers: dict[tuple[str, str], list[Output]] = {}
        self._definitions: Definitions = {}
        self._profiles: dict[str, ToolProfile | None] = {}

    def add_offer(self, output: Output) -> None:
        insort(self._offers.setdefault((output.producer_id, output.agent), []), output, key=seq_of)

    def offer_for(self, output: Output) -> Output | None:
        """The output that last said which tools this one's model had."""
        offers = self._offers.get((output.producer_id, output.agent), [])
        index = bisect_right(offers, output.seq, key=seq_of)
        return offers[index - 1] if index else None

    def define(self, tool: str, definition: Definition, source: Fact) -> bool:
        """Annotations beat a bare description, then the latest wins.

        Returns whether verdicts may rest on a definition that this one replaces.
        """
        hints = (definition.read_only, definition.destructive, definition.idempotent)
        rank = (hints != (None, None, None), position_of(source))
        known = self._definitions.get(tool)
        if known and known[0] > rank:
            return False
        self._definitions[tool] = (rank, definition)
        if known and known[1] == definition:
            return False
        was_used = tool in self._profiles
        self._profiles.pop(tool, None)
        return was_used

    def contents(self) -> tuple[Definitions, list[str]]:
        """The definitions, and the tools whose profiles verdicts may rest on."""
        return self._definitions, [*self._profiles]

    def restore(self, definitions: Definitions, used: list[str]) -> None:
        self._definitions, self._profiles = definitions, dict.fromkeys(used)

    def latest_offers(self) -> list[Output]:
        return [offers[-1] for offers in self._offers.values()]

    def says_it_reads(self, tool: str) -> bool:
        return tool in self._definitions and bool(self._definitions[tool][1].read_only)

    def profile(self, tool: str) -> ToolProfile:
        if (profile := self._profiles.get(tool)) is None:
            known = self._definitions.get(tool)
            definition = known[1] if known else _UNDEFINED
            profile = self._profiles[tool] = profile_tool(
                tool,
                self._policy.rule(tool),
                description=definition.description,
                read_only=definition.read_only,
                destructive=definition.destructive,
                idempotent=definition.idempotent,
            )
        return profile
