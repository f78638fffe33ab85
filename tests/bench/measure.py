"""Taking samples."""
import math
import statistics
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from support.mount import Mount, mount

READ_SIZE = 1 << 20


class Sample(NamedTuple):
    """NaN is a figure that was not measured."""
    seconds: float = math.nan
    peak_memory: float = math.nan


def interleave(repeats: int, *sides: Callable[[], Sample]) -> list[Sample]:
    """Each side's medians. Sides take turns, and turns at going first, so that drift hits all alike."""
    samples: list[list[Sample]] = [[] for _ in sides]
    for repeat in range(repeats):
        # Backwards every other time, too: a side is faster if the one before has just freed its memory.
        for turn in range(len(sides)):
            side = (repeat // 2 + (-turn if repeat % 2 else turn)) % len(sides)
            samples[side].append(sides[side]())
    return [Sample._make(statistics.median(figures) for figures in zip(*taken)) for taken in samples]


def timed(action: Callable[[], object]) -> Sample:
    start = time.perf_counter()
    action()
    return Sample(time.perf_counter() - start)


def mount_and(action: Callable[[Mount], object], model: Path, wrapper: tuple[str, ...] = ()) -> Sample:
    """From starting the daemon to the end of `action`."""
    start = time.perf_counter()
    with mount(model, wrapper=wrapper) as tree:
        action(tree)
        return Sample(time.perf_counter() - start, tree.peak_resident_bytes)


def on_fresh_mount(action: Callable[[Mount], object], model: Path, options: str = "") -> Sample:
    """`action` alone."""
    with mount(model, options=options) as tree:
        return Sample(timed(lambda: action(tree)).seconds, tree.peak_resident_bytes)


def read_files(paths: Iterable[Path]) -> int:
    """Read and discard, as `dd bs=1M` does. Returns the number of bytes."""
    buffer = bytearray(READ_SIZE)
    total = 0
    for path in paths:
        with path.open("rb", buffering=0) as file:
            while length := file.readinto(buffer):
                total += length
    return total


def files_below(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def list_signature(tree: Mount) -> None:
    folder = tree / "signatures/serving_default"
    list(folder.iterdir())
    (folder / "signature.json").read_bytes()


def require(condition: bool, failure: str) -> None:
    """A fast wrong answer must not become a result."""
    if not condition:
        raise RuntimeError(failure)
