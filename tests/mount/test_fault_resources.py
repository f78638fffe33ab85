"""Descriptors or memory run out: requests may fail, but never lie, and the mount recovers."""
import concurrent.futures
import contextlib
import errno
import os
import resource
import shutil

import numpy as np
import pytest

from support.bundle import write_bundle
from support.fixtures import FIXTURES
from support.folder_contents import contents, names
from support.graph import const, graph_def, node
from support.mount import mount
from support.polling import eventually
from support.process_facts import mapped_bytes
from support.saved_model import meta_graph, saver_def
from support.trainer import raw_path, save, shows_step

SHARDS = 1024
MIB = 1 << 20


@contextlib.contextmanager
def limited(pid, kind, soft):
    before = resource.prlimit(pid, kind)
    resource.prlimit(pid, kind, (soft, before[1]))
    try:
        yield
    finally:
        resource.prlimit(pid, kind, before)


def refusals(root, expected, paths):
    """Requires each file to be right or to fail, and returns the errnos."""
    numbers = set()
    for path in paths:
        try:
            assert (root / path).read_bytes() == expected[path], path
        except OSError as error:
            numbers.add(error.errno)
    return numbers


def test_a_plain_mount_needs_no_further_descriptors():
    with mount(FIXTURES / "many-signatures") as reference, mount(FIXTURES / "many-signatures") as m:
        with limited(m.pid, resource.RLIMIT_NOFILE, m.descriptor_count):
            assert contents(m.path) == contents(reference.path)


@pytest.mark.parametrize("spare", range(4))
def test_a_collection_recovers_from_a_lack_of_descriptors(tmp_path, spare):
    shutil.copytree(FIXTURES / "many-signatures", tmp_path / "1")
    with mount(tmp_path / "1") as reference:
        expected = contents(reference.path)
    files = [path for path, data in expected.items() if isinstance(data, bytes) and "nodes/" not in path]
    with mount(tmp_path, options="all") as m:
        with limited(m.pid, resource.RLIMIT_NOFILE, m.descriptor_count + spare):
            numbers = refusals(m / "1", expected, files)
        assert numbers <= {errno.EMFILE, errno.ENFILE}
        assert numbers or spare
        assert contents(m / "1") == expected


def test_a_lack_of_descriptors_never_passes_for_an_empty_run(tmp_path):
    save(tmp_path / "ckpt-1", 1)

    def listing_fails():
        try:
            assert names(m) == ["ckpt-1", "latest"]
        except OSError as error:
            return error.errno in (errno.EMFILE, errno.ENFILE)

    with mount(tmp_path, options="all") as m:
        with limited(m.pid, resource.RLIMIT_NOFILE, m.descriptor_count):
            assert eventually(listing_fails)
        assert "ulimit -n" in m.stderr
        assert shows_step(m / "latest", 1)


def test_a_run_is_walked_under_a_low_limit_on_descriptors(tmp_path):
    for step in range(30):
        save(tmp_path / f"ckpt-{step}", step)
    with mount(tmp_path, options="all", wrapper=["prlimit", "--nofile=40"]) as m:
        assert all(shows_step(m / f"ckpt-{step}", step) for step in range(30))


@pytest.fixture
def many_shards(tmp_path):
    return write_bundle(tmp_path / "ckpt", {f"t{n}": np.int32(n) for n in range(SHARDS)}, shards=SHARDS)


def test_as_many_shards_as_the_hard_limit_allows_descriptors(many_shards):
    with mount(many_shards, wrapper=["prlimit", f"--nofile={SHARDS}"]) as m:
        assert (m / "problems.txt").read_text() == ""
        for number in range(SHARDS):
            assert raw_path(m.path, f"t{number}").read_bytes() == np.int32(number).tobytes()


def test_a_shard_that_could_not_be_held_open_fails_once_it_is_replaced(many_shards, tmp_path):
    with mount(many_shards, wrapper=["prlimit", f"--nofile={SHARDS}"]) as m:
        for shard in list(tmp_path.glob("*.data-*")):
            shard.unlink()
            shard.write_bytes(np.int32(-1).tobytes())
        expected = {f"variables/t{number}/value.raw": np.int32(number).tobytes() for number in range(SHARDS)}
        assert refusals(m.path, expected, expected) == {errno.EIO}


@pytest.fixture(scope="module")
def large_graph(tmp_path_factory):
    """Its nodes take some megabytes to index."""
    nodes = [node(f"scope{number % 100}/node{number}", "NoOp") for number in range(30_000)]
    folder = tmp_path_factory.mktemp("graph")
    write_bundle(folder / "ckpt", {"a": np.arange(MIB, dtype=np.uint8)})
    graph = graph_def([*nodes, const("c", np.arange(9.0))])
    (folder / "ckpt.meta").write_bytes(meta_graph(graph, saver=saver_def()))
    return folder


@pytest.mark.limits_address_space
@pytest.mark.parametrize("flags", [[], ["-s"]], ids=["threads", "one thread"])
@pytest.mark.parametrize("options, model", [("", "."), ("all", "ckpt")], ids=["plain", "all"])
def test_the_mount_recovers_from_a_lack_of_memory(large_graph, flags, options, model):
    files = ["graph/nodes.tsv", "graph/ops.tsv", "graph/nodes/scope7/node107.pbtxt", "problems.txt",
             "graph/constants/c/value.npy", "npy/a.npy", "stats.tsv", "plots/a.svg", "summary.json"]
    with mount(large_graph) as reference:
        expected = {path: (reference / path).read_bytes() for path in files}
    # With one arena, malloc has no address space in reserve.
    environment = {**os.environ, "MALLOC_ARENA_MAX": "1"}
    with mount(large_graph, flags=flags, options=options, env=environment) as m:
        numbers = set()
        for spare in (0, MIB // 4, MIB, 2 * MIB, 4 * MIB):
            with limited(m.pid, resource.RLIMIT_AS, mapped_bytes(m.pid) + spare):
                numbers |= refusals(m / model, expected, files)
        assert numbers == {errno.ENOMEM}, m.stderr
        assert refusals(m / model, expected, files) == set()


@pytest.mark.limits_address_space
def test_a_new_worker_that_gets_no_buffer_does_not_end_the_mount(tmp_path):
    """There is room for more threads, but not for the MiB that each reads requests into."""
    values = np.arange(8 * MIB, dtype=np.uint32)
    write_bundle(tmp_path / "ckpt", {"a": values})
    environment = {**os.environ, "MALLOC_ARENA_MAX": "1"}
    with mount(tmp_path / "ckpt", wrapper=["prlimit", f"--stack={MIB // 4}"], env=environment) as m:
        path = m / "variables/a/value.raw"
        assert path.stat().st_size == values.nbytes
        with limited(m.pid, resource.RLIMIT_AS, mapped_bytes(m.pid) + MIB - MIB // 8):
            with concurrent.futures.ThreadPoolExecutor(16) as pool:
                for _ in range(64):
                    pool.submit(path.read_bytes)
        assert path.read_bytes() == values.tobytes()
