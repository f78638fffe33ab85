"""Jobs on TensorFlow's files, against TensorFlow and against the machine's limits."""
import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from support.mount import Mount, serve
from support.programs import BUILD, smtool

from . import answers
from .context import Context
from .measure import (SMTOOL, Sample, command, command_with_memory, files_below, in_scratch, list_signature,
                      mount_and, on_fresh_mount, read_files, read_on_all_cores, require, timed)
from .peer import ENVIRONMENT
from .report import Row, memory_row
from .sizes import FROZEN, JUMP_STEP, JUMPING, POISON_STEP, POISONED, RUN_STEPS, TUNED, Size, key
from .workloads import SHARD_NAME

SAVETXT_ELEMENTS = 500_000
FIGURES = ("nan", "inf", "zeros", "min", "max", "mean", "std", "l2")


def _saved_model_cli(context: Context, model: Path) -> Sample:
    """A command, so this one does count its imports."""
    if context.tensorflow.python is None:
        return Sample()
    shown = command(context.tensorflow.python.with_name("saved_model_cli"), "show", "--dir", model,
                    "--tag_set", "serve", "--signature_def", "serving_default", env=ENVIRONMENT)
    return shown.read(lambda text: set(re.findall(r"inputs\['(.*)'\]", text)))


def _signature_row(context: Context, model: Path, label: str) -> Row:
    ours, peer = context.compare(
        lambda: mount_and(list_signature, model).read(lambda text: set(json.loads(text)["inputs"])),
        lambda: _saved_model_cli(context, model))
    return Row(f"Mount and list a signature, {label}", ours.seconds, "saved_model_cli show", peer.seconds)


def _mount_and_read(name: str, model: Path) -> Sample:
    return mount_and(lambda tree: (tree / name).read_bytes(), model).read(bytes.decode)


def _read_shard(model: Path) -> Sample:
    return timed(lambda: read_files([model / SHARD_NAME]))


def _merely_read(*models: Path) -> Sample:
    """On all cores, which is the least that a job on their bytes can take."""
    return Sample(timed(lambda: read_on_all_cores([model / SHARD_NAME for model in models])).seconds)


def _read_npy(context: Context, model: Path, options: str = "") -> Sample:
    """The answer is the number of bytes, less the headers."""
    def read_all(tree: Mount) -> int:
        return read_files(files_below(tree / "npy")) - 128 * context.sizes.large.tensors

    return on_fresh_mount(read_all, model / "model", options)


def _minimal_server(shard: Path, *flags: str) -> Sample:
    with serve([BUILD / "tests/bench/minimal-fuse", *flags, shard]) as tree:
        return timed(lambda: read_files([tree / "data"]))


def signature(context: Context) -> Iterator[Row]:
    yield _signature_row(context, context.model, "/".join(context.model.parts[-2:]))


def large_graph(context: Context) -> Iterator[Row]:
    yield _signature_row(context, context.workloads.large("graph"), f"{context.sizes.nodes:,} nodes")


def variables(context: Context) -> Iterator[Row]:
    count = context.sizes.counts[1]
    prefix = context.workloads.written_by(context.tensorflow, "checkpoint", Size(count)) / "model"
    ours, peer = context.compare(lambda: _mount_and_read("variables.tsv", prefix).read(answers.shapes),
                                 lambda: context.tensorflow.task("list_variables", prefix),
                                 expect={key(number): [4, 4] for number in range(count)})
    yield Row(f"Mount and read variables.tsv, {count:,} tensors", ours.seconds,
              "tf.train.list_variables", peer.seconds)
    yield memory_row(ours.peak_memory)


def read(context: Context) -> Iterator[Row]:
    model, data = context.workloads.large("checkpoint"), context.sizes.large.data
    ours, minimal, plain = context.compare(lambda: _read_npy(context, model),
                                           lambda: _minimal_server(model / SHARD_NAME),
                                           lambda: _read_shard(model))
    yield Row(f"Read {data} of npy/ through the mount", ours.seconds, "minimal FUSE server", minimal.seconds)
    yield Row("The same", ours.seconds, "reading the shard, no FUSE", plain.seconds)
    yield memory_row(ours.peak_memory)


def direct_io(context: Context) -> Iterator[Row]:
    model, data = context.workloads.large("checkpoint"), context.sizes.large.data
    ours, minimal, cached = context.compare(lambda: _read_npy(context, model, "direct_io"),
                                            lambda: _minimal_server(model / SHARD_NAME, "--direct-io"),
                                            lambda: _read_npy(context, model))
    yield Row(f"Read {data} of npy/ with -o direct_io", ours.seconds,
              "minimal FUSE server, direct I/O", minimal.seconds)
    yield Row("The same", ours.seconds, "smfs without the option", cached.seconds)
    yield memory_row(ours.peak_memory)


def copy(context: Context) -> Iterator[Row]:
    model = context.workloads.large("checkpoint")
    ours, plain = context.compare(
        lambda: in_scratch(context.tmpfs, lambda out: command(SMTOOL, "cp", model / "model", "npy", out),
                           answers.checksum_of_data),
        lambda: in_scratch(context.tmpfs, lambda out: command("cp", model / SHARD_NAME, out),
                           answers.checksum_of_data))
    yield Row(f"smtool cp of npy/, {context.sizes.large.data}, to tmpfs", ours.seconds,
              "cp of the shard", plain.seconds)


def check(context: Context) -> Iterator[Row]:
    model = context.workloads.large("checkpoint")
    ours, peer, plain = context.compare(
        lambda: command_with_memory(SMTOOL, "check", "--json", model / "model").read(json.loads),
        lambda: context.tensorflow.task("get_tensors", model / "model"),
        lambda: _merely_read(model),
        expect=[], agree=lambda report, problems: bool(report["problems"] == problems))
    yield Row(f"smtool check, {context.sizes.large.data}", ours.seconds, "get_tensor on each", peer.seconds)
    yield Row("The same", ours.seconds, "merely reading the bytes", plain.seconds)
    yield memory_row(ours.peak_memory)


def diff(context: Context) -> Iterator[Row]:
    def smtool_diff() -> Sample:
        return command_with_memory(SMTOOL, "diff", "--json", *prefixes, status=1)

    models = [context.workloads.large(name) for name in ("checkpoint", "tuned_checkpoint")]
    prefixes = [model / "model" for model in models]
    ours, peer, plain = context.compare(lambda: smtool_diff().read(answers.changed_tensors),
                                        lambda: context.tensorflow.task("compare", *prefixes),
                                        lambda: _merely_read(*models), expect=[key(TUNED)])
    yield Row(f"smtool diff, 2 x {context.sizes.large.data}", ours.seconds,
              "get_tensor and numpy.array_equal", peer.seconds)
    yield Row("The same", ours.seconds, "merely reading the bytes", plain.seconds)
    yield memory_row(ours.peak_memory)


def stats(context: Context) -> Iterator[Row]:
    def figures(table: str) -> dict[str, list[float]]:
        return {row["path"]: [float(row[name]) for name in FIGURES] for row in answers.rows(table)}

    def are_close(a: dict[str, list[float]], b: dict[str, list[float]]) -> bool:
        """NumPy sums in float32."""
        return a.keys() == b.keys() and all(np.allclose(a[name], b[name], 1e-3, 1e-6) for name in a)

    prefix = context.workloads.large("checkpoint") / "model"
    ours, peer = context.compare(lambda: _mount_and_read("stats.tsv", prefix).read(figures),
                                 lambda: context.tensorflow.task("statistics", prefix), agree=are_close)
    yield Row(f"Mount and read stats.tsv, {context.sizes.large.data}", ours.seconds,
              "get_tensor and NumPy reductions", peer.seconds)
    yield memory_row(ours.peak_memory)


def text(context: Context) -> Iterator[Row]:
    prefix, view = context.workloads.large("checkpoint") / "model", f"text/{key(7)}.txt"
    elements = context.sizes.large.elements
    require(smtool("cat", prefix, view).data.count(b".") >= elements * 0.99, "the text lacks values")
    ours, peer = context.compare(
        lambda: Sample(timed(lambda: smtool("cat", prefix, view, stdout=subprocess.DEVNULL)).seconds),
        lambda: context.tensorflow.task("savetxt", SAVETXT_ELEMENTS))
    yield Row("smtool cat of a float32 text view, per value", ours.seconds / elements,
              "numpy.savetxt", peer.seconds / SAVETXT_ELEMENTS)


def history(context: Context) -> Iterator[Row]:
    def findings(output: str) -> list[list[str]]:
        report = json.loads(output)
        first, largest = report["first_not_finite"], report["largest_drift"]
        return [[first["checkpoint"], *first["names"]], [largest["checkpoint"], largest["name"]],
                report["unchanged"]]

    run = context.workloads.large("run")
    ours, peer = context.compare(
        lambda: command(SMTOOL, "history", "--json", run, status=1).read(findings),
        lambda: context.tensorflow.task("history", *(run / f"ckpt-{step}" for step in RUN_STEPS)),
        expect=[[f"ckpt-{POISON_STEP}", key(POISONED)], [f"ckpt-{JUMP_STEP}", key(JUMPING)], [key(FROZEN)]])
    yield Row(f"smtool history, {len(RUN_STEPS)} checkpoints of {context.sizes.large.data}", ours.seconds,
              "TensorFlow and NumPy", peer.seconds)


JOBS = (signature, large_graph, variables, read, direct_io, copy, check, diff, stats, text, history)
