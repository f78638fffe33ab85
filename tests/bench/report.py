"""The Markdown table of results."""
import math
from dataclasses import dataclass

SECONDS = (("ns", 1e-9), ("us", 1e-6), ("ms", 1e-3), ("s", 1.0))
BYTES = (("B", 1.0), ("kB", 1e3), ("MB", 1e6), ("GB", 1e9))
HEADER = "| Job | smfs | Compared with | Its figure | Ratio | Goal | Met |\n|---|--:|---|--:|--:|--:|---|"

Units = tuple[tuple[str, float], ...]


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _quantity(value: float, units: Units) -> str:
    if math.isnan(value):
        return "-"
    name, scale = next((unit for unit in reversed(units) if value >= unit[1]), units[0])
    return f"{_rounded(value / scale)} {name}"


@dataclass
class Row:
    """Both figures are costs, so a higher ratio is always better. A row without a goal gives context."""
    job: str
    measured: float
    reference_name: str
    reference: float
    goal: float | None = None
    units: Units = SECONDS

    @property
    def ratio(self) -> float:
        # Memory above an idle daemon's can be lost in the noise.
        return self.reference / self.measured if self.measured > 0 else math.nan

    @property
    def missed(self) -> bool:
        return self.goal is not None and self.ratio < self.goal

    def __str__(self) -> str:
        known = not math.isnan(self.ratio)
        verdict = "**no**" if self.missed else "yes" if known and self.goal else "-"
        cells = (self.job, _quantity(self.measured, self.units), self.reference_name,
                 _quantity(self.reference, self.units), f"{_rounded(self.ratio)}x" if known else "-",
                 f"{self.goal:g}x" if self.goal else "-", verdict)
        return f"| {' | '.join(cells)} |"
