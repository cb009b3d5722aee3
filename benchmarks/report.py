"""The table that every benchmark ends with."""

from collections.abc import Sequence
from dataclasses import dataclass

from callproof_cli.terminal import print_table


@dataclass(frozen=True)
class Figure:
    measure: str
    value: float
    at_least: float | None = None
    at_most: float | None = None

    @property
    def target(self) -> str:
        if self.at_least is not None:
            return f">= {self.at_least:g}"
        return "" if self.at_most is None else f"<= {self.at_most:g}"

    @property
    def missed(self) -> bool:
        too_low = self.at_least is not None and self.value < self.at_least
        return too_low or (self.at_most is not None and self.value > self.at_most)


def report(title: str, figures: Sequence[Figure]) -> int:
    """Prints the figures, and returns the exit status: 1 if any missed its target."""
    rows = [
        (
            figure.measure,
            f"{figure.value:,.0f}" if figure.value >= 100 else f"{figure.value:.3g}",
            figure.target,
            figure.target and ("MISSED" if figure.missed else "met"),
        )
        for figure in figures
    ]
    print_table(("Measure", "Value", "Target", "Result"), rows, title=title)
    return int(any(figure.missed for figure in figures))
