"""Taking samples."""
import math
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from support.mount import Mount, mount
from support.programs import BUILD

READ_SIZE = 1 << 20
# Long jobs vary little. Once the sides have had this long, three samples do.
PATIENCE_SECONDS = 10
SMTOOL = BUILD / "smtool"


class Sample(NamedTuple):
    """NaN is a figure that was not measured."""
    seconds: float = math.nan
    peak_memory: float = math.nan
    answer: Any = None  # what the job found

    def read(self, parse: Callable[[Any], object]) -> "Sample":
        """With the answer in a form that all sides share."""
        return self if self.answer is None else self._replace(answer=parse(self.answer))


def interleave(repeats: int, *sides: Callable[[], Sample]) -> list[Sample]:
    """Each side's medians. Sides take turns, and turns at going first, so that drift hits all alike."""
    samples: list[list[Sample]] = [[] for _ in sides]
    for repeat in range(repeats):
        if repeat == 3 and sum(sample.seconds for taken in samples for sample in taken
                               if not math.isnan(sample.seconds)) > PATIENCE_SECONDS:
            break
        # Backwards every other time, too: a side is faster if the one before has just freed its memory.
        for turn in range(len(sides)):
            side = (repeat // 2 + (-turn if repeat % 2 else turn)) % len(sides)
            samples[side].append(sides[side]())
    return [Sample(statistics.median(sample.seconds for sample in taken),
                   statistics.median(sample.peak_memory for sample in taken)) for taken in samples]


def timed(action: Callable[[], object]) -> Sample:
    start = time.perf_counter()
    answer = action()
    return Sample(time.perf_counter() - start, answer=answer)


def command(*arguments: object, status: int = 0, **options: Any) -> Sample:
    """Its answer is its output. `options` go to subprocess.run."""
    start = time.perf_counter()
    result = subprocess.run(list(map(str, arguments)), capture_output=True, **options)
    seconds = time.perf_counter() - start
    require(result.returncode == status,
            f"{arguments[0]} exited with {result.returncode}: {result.stderr.decode(errors='replace'):.500}")
    return Sample(seconds, answer=result.stdout.decode())


def command_with_memory(*arguments: object, status: int = 0) -> Sample:
    """Of its largest process. GNU time starts it, since a child of ours would inherit our own peak."""
    with tempfile.NamedTemporaryFile("r") as report:
        sample = command("time", "--quiet", "--format=%M", f"--output={report.name}", *arguments,
                         status=status)
        return sample._replace(peak_memory=int(report.read()) * 1024)


def mount_and(action: Callable[[Mount], object], model: Path, wrapper: tuple[str, ...] = ()) -> Sample:
    """From starting the daemon to the end of `action`."""
    start = time.perf_counter()
    with mount(model, wrapper=wrapper) as tree:
        answer = action(tree)
        return Sample(time.perf_counter() - start, tree.peak_resident_bytes, answer)


def on_fresh_mount(action: Callable[[Mount], object], model: Path, options: str = "") -> Sample:
    """`action` alone."""
    with mount(model, options=options) as tree:
        return timed(lambda: action(tree))._replace(peak_memory=tree.peak_resident_bytes)


def in_scratch(parent: Path, side: Callable[[Path], Sample], inspect: Callable[[Path], object]) -> Sample:
    """For a side that writes into an empty folder. Its answer is what `inspect` finds there."""
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        sample = side(Path(folder))
        return sample if math.isnan(sample.seconds) else sample._replace(answer=inspect(Path(folder)))


def read_files(paths: Iterable[Path]) -> int:
    """Read and discard, as `dd bs=1M` does. Returns the number of bytes."""
    buffer = bytearray(READ_SIZE)
    total = 0
    for path in paths:
        with path.open("rb", buffering=0) as file:
            while length := file.readinto(buffer):
                total += length
    return total


def read_on_all_cores(paths: Iterable[Path]) -> None:
    """Each core reads and discards its share of each file."""
    def read_share(path: Path, core: int) -> None:
        buffer = bytearray(READ_SIZE)
        with path.open("rb") as file:
            for offset in range(core * READ_SIZE, path.stat().st_size, cores * READ_SIZE):
                os.preadv(file.fileno(), [buffer], offset)

    cores = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(cores) as pool:
        for share in [pool.submit(read_share, path, core) for path in paths for core in range(cores)]:
            share.result()


def merely_write(parent: Path, size: int) -> Sample:
    """To one file. The kernel lets one core do that at a time, so no job that writes it can take less."""
    buffer = bytes(min(size, READ_SIZE))
    with tempfile.TemporaryFile(dir=parent, buffering=0) as file:
        return Sample(timed(lambda: [file.write(buffer) for _ in range(size // len(buffer))]).seconds)


def files_below(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def list_signature(tree: Mount) -> str:
    folder = tree / "signatures/serving_default"
    list(folder.iterdir())
    return (folder / "signature.json").read_text()


def require(condition: bool, failure: str) -> None:
    """A fast wrong answer must not become a result."""
    if not condition:
        raise RuntimeError(failure)
