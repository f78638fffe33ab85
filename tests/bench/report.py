"""The Markdown table of results."""
import math
from dataclasses import dataclass

SECONDS = (("ns", 1e-9), ("us", 1e-6), ("ms", 1e-3), ("s", 1.0))
BYTES = (("B", 1.0), ("kB", 1e3), ("MB", 1e6), ("GB", 1e9))
COUNT = (("", 1.0),)
HEADER = "| Job | smfs | Compared with | Its figure | Ratio |\n|---|--:|---|--:|--:|"

Units = tuple[tuple[str, float], ...]


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _quantity(value: float, units: Units) -> str:
    if math.isnan(value):
        return "-"
    name, scale = next((unit for unit in reversed(units) if value >= unit[1]), units[0])
    return f"{_rounded(value / scale)} {name}".rstrip()


@dataclass
class Row:
    """Both figures are costs, so a higher ratio is always better."""
    job: str
    measured: float
    reference_name: str = "-"
    reference: float = math.nan
    units: Units = SECONDS

    def __str__(self) -> str:
        # Memory above an idle daemon's can be lost in the noise.
        ratio = self.reference / self.measured if self.measured > 0 else math.nan
        cells = (self.job, _quantity(self.measured, self.units), self.reference_name,
                 _quantity(self.reference, self.units), "-" if math.isnan(ratio) else f"{_rounded(ratio)}x")
        return f"| {' | '.join(cells)} |"


def memory_row(peak_memory: float) -> Row:
    """Of the job in the row above."""
    return Row("Its peak memory", peak_memory, units=BYTES)
