"""What every job is given."""
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .measure import Sample, interleave
from .peer import TensorFlow
from .workloads import Workloads


@dataclass
class Context:
    repeats: int
    model: Path
    tmpfs: Path
    tensorflow: TensorFlow
    workloads: Workloads

    def compare(self, *sides: Callable[[], Sample]) -> list[Sample]:
        return interleave(self.repeats, *sides)
