"""What every job is given."""
import operator
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .measure import Sample, interleave, require
from .peer import Peer
from .sizes import Sizes
from .workloads import Workloads


@dataclass
class Context:
    repeats: int
    sizes: Sizes
    model: Path
    tmpfs: Path
    ggml: Path | None
    tensorflow: Peer
    torch: Peer
    workloads: Workloads

    def compare(self, *sides: Callable[[], Sample], expect: object = None,
                agree: Callable[[Any, Any], bool] = operator.eq) -> list[Sample]:
        """Every answer that a side gives must agree with `expect`, or else with the first that was given."""
        def checked(number: int) -> Callable[[], Sample]:
            def take() -> Sample:
                nonlocal expect
                sample = sides[number]()
                expect = sample.answer if expect is None else expect
                require(sample.answer is None or agree(sample.answer, expect),
                        f"side {number + 1} found {sample.answer!r:.300}, not {expect!r:.300}")
                return sample._replace(answer=None)
            return take

        return interleave(self.repeats, *map(checked, range(len(sides))))
