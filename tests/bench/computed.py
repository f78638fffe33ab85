"""Jobs on models that are computed as they are read, against PyTorch."""
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .context import Context
from .measure import SMTOOL, Sample, command_with_memory, in_scratch, merely_write
from .report import Row, memory_row

NAME = "model.safetensors"
SPACING = 1009


def _some_values(folder: Path) -> NDArray[np.float32]:
    """Both sides write the tensors in the order of their names."""
    with (folder / NAME).open("rb") as file:
        start = 8 + int.from_bytes(file.read(8), "little")
    return np.array(np.memmap(folder / NAME, np.float32, "r", start)[::SPACING])


def _rows(context: Context, job: str, option: str, model: Path, peer_name: str,
          peer: Callable[[Path], Sample]) -> Iterator[Row]:
    def edit(out: Path) -> Sample:
        return command_with_memory(SMTOOL, "edit", "-o", option, model, out / NAME)

    ours, theirs, plain = context.compare(
        lambda: in_scratch(context.tmpfs, edit, _some_values),
        lambda: in_scratch(context.tmpfs, peer, _some_values),
        lambda: merely_write(context.tmpfs, context.sizes.large.total_bytes),
        agree=lambda a, b: np.allclose(a, b, 0, 1e-5))
    yield Row(f"smtool edit, {job}, to tmpfs", ours.seconds, peer_name, theirs.seconds)
    yield Row("The same", ours.seconds, "merely writing the bytes", plain.seconds)
    yield memory_row(ours.peak_memory)


def merge(context: Context) -> Iterator[Row]:
    size = context.sizes.large
    base = context.workloads.written_by(context.torch, "steps", size) / "step-1.safetensors"
    adapter = context.workloads.written_by(context.torch, "adapter", size)
    return _rows(context, f"a rank-16 adapter merged into {size.data}", f"adapter={adapter}", base,
                 "addmm and save_file", lambda out: context.torch.task("merge", base, adapter, out / NAME))


def average(context: Context) -> Iterator[Row]:
    size = context.sizes.large
    run = context.workloads.written_by(context.torch, "steps", size)
    return _rows(context, f"the mean of 3 x {size.data}", "average", run, "PyTorch in float64, and save_file",
                 lambda out: context.torch.task("average", out / NAME, *sorted(run.iterdir())))


JOBS = (merge, average)
