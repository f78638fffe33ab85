"""How many system calls touch the source. On a bucket, each may be a round trip.

These jobs need strace, and root.
"""
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from support import trainer
from support.calls import calls_of_mount, can_trace, list_long
from support.mount import Mount

from .context import Context
from .measure import files_below, require
from .report import BYTES, COUNT, Row
from .sizes import SMALL, Size

MODEL = Size(200, 256, 256)
RUN_LENGTH = 20


def _require_tracing() -> None:
    require(os.geteuid() == 0 and can_trace(), "counting calls needs strace, and root")


def _read_summary(tree: Mount) -> None:
    list_long(tree)
    (tree / "summary.txt").read_bytes()


def _read_tensor(tree: Mount) -> None:
    data = max(files_below(tree / "npy"), key=lambda path: path.stat().st_size).read_bytes()
    require(len(data) > 4 * MODEL.elements, "no whole tensor was read")


def graph_calls(context: Context) -> Iterator[Row]:
    _require_tracing()
    model = context.workloads.large("graph")
    mounting, listing = calls_of_mount(model, model, list_long)
    job = f"Mount and ls -l, graph of {context.sizes.nodes:,} nodes"
    yield Row(f"{job}: calls", mounting.total + listing.total, units=COUNT)
    yield Row(f"{job}: bytes read", mounting.bytes_read + listing.bytes_read,
              "The graph's size", (model / "saved_model.pb").stat().st_size, BYTES)


def format_calls(context: Context) -> Iterator[Row]:
    _require_tracing()
    tensorflow, torch = context.tensorflow, context.torch
    for title, peer, writer in (("checkpoint", tensorflow, "checkpoint"),
                                ("safetensors", tensorflow, "safetensors_file"), ("npz", tensorflow, "npz"),
                                (".keras", tensorflow, "keras_zip"), ("HDF5", tensorflow, "hdf5"),
                                ("TFLite", tensorflow, "tflite"), ("TF.js", tensorflow, "tfjs"),
                                ("ONNX", torch, "onnx_file"), ("PyTorch", torch, "state_dict")):
        model = context.workloads.written_by(peer, writer, MODEL)
        mounting, summary, tensor = calls_of_mount(model, model, _read_summary, _read_tensor)
        yield Row(f"Mount, ls -l and summary.txt, {title} of {MODEL.tensors} tensors: calls",
                  mounting.total + summary.total, units=COUNT)
        yield Row(f"Read one of them, {4 * MODEL.elements >> 10} KiB: calls", tensor.total, units=COUNT)


def run_calls(context: Context) -> Iterator[Row]:
    def open_all(tree: Mount) -> None:
        for step in range(RUN_LENGTH):
            require(trainer.shows_step(tree / f"ckpt-{step}", step), f"step {step} is not shown")

    def stay_idle(tree: Mount) -> None:
        time.sleep(idle_seconds)

    _require_tracing()
    idle_seconds = 1 if context.sizes == SMALL else 30
    with tempfile.TemporaryDirectory() as name:
        run = Path(name).resolve()
        for step in range(RUN_LENGTH):
            trainer.save(run / f"ckpt-{step}", step)
        mounting, _, first, second = calls_of_mount(run, run, open_all, stay_idle, stay_idle, options="all")
    yield Row(f"Mount with -o all, {RUN_LENGTH} checkpoints: calls", mounting.total, units=COUNT)
    yield Row(f"The first {idle_seconds} idle seconds after reading each: calls", first.total, units=COUNT)
    yield Row(f"The next {idle_seconds}: calls", second.total, units=COUNT)


JOBS = (graph_calls, format_calls, run_calls)
