"""Jobs that show how cost grows with the size of a model."""
import contextlib
import functools
import itertools
import math
import operator
import os
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from support.fixtures import FIXTURES
from support.mount import Mount, mount, serve

from . import hollow
from .context import Context
from .measure import Sample, interleave, list_signature, mount_and, on_fresh_mount, read_files, require, timed
from .report import BYTES, Row, memory_row
from .sizes import key
from .workloads import ROW, SPARSE_SHARDS, sparse_key

DEFAULT_DESCRIPTOR_LIMIT = ("prlimit", "--nofile=1024:1024")


def _list_root(tree: Mount) -> None:
    require("variables" in os.listdir(tree), "the mount has no variables/")


def _list_recursively(view: str, tree: Mount) -> None:
    subprocess.run(["ls", "-lR", tree / view], env={**os.environ, "LC_ALL": "C"}, stdout=subprocess.DEVNULL,
                   check=True)


def _read_rows(prefix: Path, shards: Sequence[int], *, last: bool) -> Sample:
    """The time to open a tensor and read one of its end rows, averaged over `shards`."""
    def read_all() -> None:
        for shard in shards:
            with (tree / f"variables/{sparse_key(shard)}/value.raw").open("rb", buffering=0) as file:
                # Read-ahead would follow the first row, but has nothing to fetch after the last.
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)
                file.seek(-len(ROW) if last else 0, os.SEEK_END if last else os.SEEK_SET)
                require(file.read(len(ROW)) == ROW, f"wrong row in shard {shard}")

    with mount(prefix, wrapper=DEFAULT_DESCRIPTOR_LIMIT) as tree:
        return Sample(timed(read_all).seconds / len(shards))


def terabyte(context: Context) -> Iterator[Row]:
    huge, small = context.workloads.terabyte() / "model", context.workloads.terabyte_keys() / "model"
    # These take a millisecond or so, which needs more samples to settle.
    repeats = context.repeats * 5
    ours, reference = interleave(repeats, lambda: mount_and(_list_root, huge, DEFAULT_DESCRIPTOR_LIMIT),
                                 lambda: mount_and(_list_root, small, DEFAULT_DESCRIPTOR_LIMIT))
    yield Row("Mount 1 TiB in 1,024 shards, ulimit -n 1024", ours.seconds,
              "16 kB under the same keys", reference.seconds)
    last, first = interleave(repeats, lambda: _read_rows(huge, [0], last=True),
                             lambda: _read_rows(huge, [0], last=False))
    yield Row("Read the last row of its 8 GiB tensor", last.seconds,
              "the first row", first.seconds)
    every, = context.compare(lambda: _read_rows(huge, range(SPARSE_SHARDS), last=True))
    yield Row("Read a row of every shard, per row", every.seconds, "the first row", first.seconds)


def shards(context: Context) -> Iterator[Row]:
    def read_outline(tree: Mount) -> str:
        return (tree / "outline.txt").read_text()

    for config in hollow.DENSE, hollow.EXPERTS:
        folder, shapes = context.workloads.hollow_folder(config), hollow.shapes_of(config)
        ours, = context.compare(lambda: mount_and(read_outline, folder), agree=operator.contains,
                                expect=f"model.layers.{{0..{config['num_hidden_layers'] - 1}}}.")
        billions = sum(map(math.prod, shapes.values())) / 1e9
        yield Row(f"Mount and read outline.txt, {billions:.0f} billion parameters in {len(shapes):,} tensors "
                  f"and {hollow.SHARDS} shards", ours.seconds)
        yield memory_row(ours.peak_memory)


def _per_tensor(context: Context, samples: Sequence[Sample], idle: Sample) -> dict[int, Sample]:
    return {count: Sample(sample.seconds / count, (sample.peak_memory - idle.peak_memory) / count)
            for count, sample in zip(context.sizes.counts, samples)}


def _listing_rows(context: Context, view: str, layout: str, prefixes: Sequence[Path],
                  idle: Sample) -> Iterator[Row]:
    listing = functools.partial(_list_recursively, view)
    sides = [functools.partial(on_fresh_mount, listing, prefix) for prefix in prefixes]
    # The largest takes many seconds, and so runs once.
    costs = _per_tensor(context, [*context.compare(*sides[:-1]), sides[-1]()], idle)
    for smaller, count in itertools.pairwise(costs):
        job = f"ls -lR {view}/, {count:,} tensors {layout}"
        yield Row(f"{job}: time per tensor", costs[count].seconds,
                  f"{smaller:,} tensors", costs[smaller].seconds)
        yield Row(f"{job}: memory per tensor", costs[count].peak_memory,
                  f"{smaller:,} tensors", costs[smaller].peak_memory, BYTES)


def _growth_rows(context: Context, directories: int, layout: str) -> Iterator[Row]:
    prefixes = [context.workloads.many_tensors(count, directories) / "model"
                for count in context.sizes.counts]
    idle, *mounts = context.compare(*(functools.partial(mount_and, _list_root, model)
                                      for model in (FIXTURES / "twin-tf1", *prefixes)))
    costs = _per_tensor(context, mounts, idle)
    for smaller, count in itertools.pairwise(costs):
        yield Row(f"Mount {count:,} tensors {layout}: time per tensor", costs[count].seconds,
                  f"{smaller:,} tensors", costs[smaller].seconds)
    for count, cost in costs.items():
        yield Row(f"Mount {count:,} tensors {layout}: memory per tensor", cost.peak_memory, units=BYTES)
    yield from _listing_rows(context, "npy", layout, prefixes, idle)
    # With a directory and six files for each tensor, a million would take minutes.
    yield from _listing_rows(context, "variables", layout, prefixes[:-1], idle)


def spread(context: Context) -> Iterator[Row]:
    return _growth_rows(context, 500, "in 500 directories")


def flat(context: Context) -> Iterator[Row]:
    return _growth_rows(context, 1, "in one directory")


def million(context: Context) -> Iterator[Row]:
    count = context.sizes.counts[-1]

    def read_everything(tree: Mount) -> None:
        for table in ("variables.tsv", "shapes.tsv", "stats.tsv"):
            require((tree / table).read_bytes().count(b"\n") == count + 1, f"{table} lacks rows")
        require(read_files(tree / f"export/weights.{end}" for end in ("safetensors", "npz")) > count * 32,
                "the exports are short")

    ours = mount_and(read_everything, context.workloads.many_tensors(count, 500) / "model")
    yield Row(f"Mount {count:,} tensors, and read the tables, stats.tsv and both exports", ours.seconds)
    yield Row("Daemon's peak memory after that", ours.peak_memory, units=BYTES)


def nodes(context: Context) -> Iterator[Row]:
    model = context.workloads.large("graph")
    ours, = context.compare(lambda: mount_and(lambda tree: read_files([tree / "graph/nodes.tsv"]), model))
    yield Row(f"Daemon's peak memory, reading nodes.tsv of {context.sizes.nodes:,} nodes",
              ours.peak_memory, "saved_model.pb", (model / "saved_model.pb").stat().st_size, BYTES)


def _through_rclone(folder: Path) -> contextlib.AbstractContextManager[Mount]:
    """rclone's own reads are counted, being what a bucket would send, mapped files included."""
    return serve(["rclone", "mount", "--config=", "--read-only", "--buffer-size=0", folder])


def bucket(context: Context) -> Iterator[Row]:
    checkpoint, graph = context.workloads.large("checkpoint"), context.workloads.large("graph")
    with _through_rclone(checkpoint) as remote:
        start = remote.bytes_read
        with mount(remote / "model") as tree:
            read_files([tree / "variables.tsv"])
            mounted = remote.bytes_read
            size = read_files([tree / f"variables/{key(7)}/value.raw"])
            finished = remote.bytes_read
    index_size = (checkpoint / "model.index").stat().st_size
    yield Row(f"Bytes fetched through rclone to mount {context.sizes.large.data} and read variables.tsv",
              mounted - start, "the index", index_size, BYTES)
    yield Row("Bytes fetched to read one tensor", finished - mounted, "its size", size, BYTES)
    with _through_rclone(graph) as remote:
        start = remote.bytes_read
        mount_and(list_signature, remote.path)
        fetched = remote.bytes_read - start
    yield Row(f"Bytes fetched to mount {context.sizes.nodes:,} nodes and list a signature", fetched,
              "saved_model.pb", (graph / "saved_model.pb").stat().st_size, BYTES)


JOBS = (terabyte, shards, spread, flat, million, nodes, bucket)
