"""Jobs that race smfs against TensorFlow and against the machine's limits."""
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from support.mount import Mount, serve
from support.programs import BUILD, smtool

from .context import Context
from .measure import (Sample, files_below, list_signature, mount_and, on_fresh_mount, read_files, require,
                      timed)
from .report import BYTES, Row
from .workloads import GIB_TENSOR, GIB_TENSOR_ELEMENTS, SHARD_NAME

DAEMON_MEMORY_LIMIT = 32e6
SAVETXT_ELEMENTS = 500_000


def _signature_row(context: Context, model: Path, label: str, goal: float) -> Row:
    ours, peer = context.compare(lambda: mount_and(list_signature, model),
                                 lambda: context.tensorflow.saved_model_cli(model))
    return Row(f"Mount and list a signature, {label}", ours.seconds,
               "saved_model_cli show", peer.seconds, goal)


def _read_table(path: Path, rows: int) -> None:
    require(path.read_bytes().count(b"\n") == rows + 1, f"{path.name} does not have {rows} rows")


def _read_npy(tree: Mount) -> None:
    require(read_files(files_below(tree / "npy")) > 1 << 30, "npy/ holds less than 1 GiB")


def _minimal_server(shard: Path, *flags: str) -> Sample:
    with serve([BUILD / "tests/bench/minimal-fuse", *flags, shard]) as tree:
        return timed(lambda: read_files([tree / "data"]))


def _memory_row(activity: str, sample: Sample) -> Row:
    return Row(f"Daemon's peak memory, {activity}", sample.peak_memory,
               "limit", DAEMON_MEMORY_LIMIT, 1, BYTES)


def signature(context: Context) -> Iterator[Row]:
    yield _signature_row(context, context.model, "/".join(context.model.parts[-2:]), goal=200)


def large_graph(context: Context) -> Iterator[Row]:
    yield _signature_row(context, context.workloads.large("graph"), "500,000 nodes", goal=100)


def variables(context: Context) -> Iterator[Row]:
    prefix = context.workloads.large("keys-100000") / "model"
    ours, peer = context.compare(
        lambda: mount_and(lambda tree: _read_table(tree / "variables.tsv", 100_000), prefix),
        lambda: context.tensorflow.task("list_variables", prefix))
    yield Row("Mount and read variables.tsv, 100,000 tensors", ours.seconds,
              "tf.train.list_variables", peer.seconds, 3)


def read(context: Context) -> Iterator[Row]:
    model = context.workloads.large("gib")
    ours, minimal, plain = context.compare(lambda: on_fresh_mount(_read_npy, model / "model"),
                                           lambda: _minimal_server(model / SHARD_NAME),
                                           lambda: timed(lambda: read_files([model / SHARD_NAME])))
    yield Row("Read 1 GiB of npy/ through the mount", ours.seconds,
              "minimal FUSE server", minimal.seconds, 0.9)
    yield Row("The same", ours.seconds, "reading the shard, no FUSE", plain.seconds)
    yield _memory_row("reading 1 GiB", ours)


def direct_io(context: Context) -> Iterator[Row]:
    model = context.workloads.large("gib")
    ours, minimal, cached = context.compare(lambda: on_fresh_mount(_read_npy, model / "model", "direct_io"),
                                            lambda: _minimal_server(model / SHARD_NAME, "--direct-io"),
                                            lambda: on_fresh_mount(_read_npy, model / "model"))
    yield Row("Read 1 GiB of npy/ with -o direct_io", ours.seconds,
              "minimal FUSE server, direct I/O", minimal.seconds, 0.9)
    yield Row("The same", ours.seconds, "smfs without the option", cached.seconds)
    yield _memory_row("reading 1 GiB with -o direct_io", ours)


def copy(context: Context) -> Iterator[Row]:
    model = context.workloads.large("gib")

    def to_tmpfs(write: Callable[[Path], object]) -> Sample:
        with tempfile.TemporaryDirectory(dir=context.tmpfs) as folder:
            sample = timed(lambda: write(Path(folder, "copy")))
            require(sum(path.stat().st_size for path in files_below(Path(folder))) >= 1 << 30, "short copy")
            return sample

    ours, plain = context.compare(
        lambda: to_tmpfs(lambda target: smtool("cp", model / "model", "npy", target)),
        lambda: to_tmpfs(lambda target: subprocess.run(["cp", model / SHARD_NAME, target], check=True)))
    yield Row("smtool cp of npy/, 1 GiB, to tmpfs", ours.seconds, "cp of the shard", plain.seconds, 0.9)


def check(context: Context) -> Iterator[Row]:
    model = context.workloads.large("gib")
    ours, peer, plain = context.compare(lambda: timed(lambda: smtool("check", model / "model")),
                                        lambda: context.tensorflow.task("get_tensors", model / "model"),
                                        lambda: timed(lambda: read_files([model / SHARD_NAME])))
    yield Row("smtool check, 1 GiB", ours.seconds, "get_tensor on each", peer.seconds, 4)
    yield Row("The same", ours.seconds, "reading the shard on one core", plain.seconds)


def diff(context: Context) -> Iterator[Row]:
    prefixes = [context.workloads.large(name) / "model" for name in ("gib", "gib-tuned")]
    ours, peer = context.compare(lambda: timed(lambda: smtool("diff", *prefixes, status=1)),
                                 lambda: context.tensorflow.task("compare", *prefixes))
    yield Row("smtool diff, 2 x 1 GiB", ours.seconds, "get_tensor and numpy.array_equal", peer.seconds, 4)


def stats(context: Context) -> Iterator[Row]:
    prefix = context.workloads.large("gib") / "model"
    ours, peer = context.compare(lambda: mount_and(lambda tree: _read_table(tree / "stats.tsv", 32), prefix),
                                 lambda: context.tensorflow.task("statistics", prefix))
    yield Row("Mount and read stats.tsv, 1 GiB", ours.seconds,
              "get_tensor and NumPy reductions", peer.seconds, 8)
    yield _memory_row("computing stats.tsv", ours)


def text(context: Context) -> Iterator[Row]:
    prefix = context.workloads.large("gib") / "model"
    ours, peer = context.compare(
        lambda: timed(lambda: smtool("cat", prefix, f"text/{GIB_TENSOR}.txt", stdout=subprocess.DEVNULL)),
        lambda: context.tensorflow.task("savetxt", SAVETXT_ELEMENTS))
    yield Row("smtool cat of a float32 text view, per value", ours.seconds / GIB_TENSOR_ELEMENTS,
              "numpy.savetxt", peer.seconds / SAVETXT_ELEMENTS, 10)


JOBS = (signature, large_graph, variables, read, direct_io, copy, check, diff, stats, text)
