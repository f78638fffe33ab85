"""The source changes under a plain mount: readers get the mounted save or EIO, and nothing else."""
import os
import shutil

import numpy as np
import pytest

from support.bundle import flip_byte, write_bundle
from support.fixtures import FIXTURES, copy_fixture
from support.folder_contents import contents
from support.graph import const, graph_def
from support.mount import mount
from support.trainer import raw_path
from support.unreadable import assert_unreadable

ELEMENTS = 1 << 17
OLD = {"a": np.arange(ELEMENTS, dtype=np.int32), "b": np.arange(ELEMENTS, dtype=np.int32) + 7}
NEW = {"a": OLD["a"], "b": -OLD["b"]}
VIEWS_OF_B = ["variables/b/value.raw", "variables/b/stats", "npy/b.npy", "text/b.txt", "plots/b.svg",
              "export/variables.safetensors", "export/variables.npz", "stats.tsv"]


@pytest.fixture
def prefix(tmp_path):
    prefix = write_bundle(tmp_path / "run/ckpt", OLD)
    for file in prefix.parent.iterdir():
        os.utime(file, (1e9, 1e9))  # so that a write moves mtime, however coarse the clock
    return prefix


@pytest.fixture
def shard(prefix):
    return prefix.with_suffix(".data-00000-of-00001")


@pytest.mark.parametrize("fixture", ["many-signatures", "tf1-add-accumulate-text", "v1-sharded", "frozen"])
def test_deleting_the_source_does_no_harm(tmp_path, fixture):
    source = copy_fixture(fixture, tmp_path)
    with mount(source) as reference:
        expected = contents(reference.path)
    with mount(source) as m:
        shutil.rmtree(source)
        assert contents(m.path) == expected


def test_replacing_the_source_does_no_harm(prefix, tmp_path):
    with mount(prefix) as m:
        for file in list(write_bundle(tmp_path / "new/ckpt", NEW).parent.iterdir()):
            file.replace(prefix.parent / file.name)
        assert raw_path(m.path, "b").read_bytes() == OLD["b"].tobytes()


def test_moving_the_source_and_changing_its_modes_does_no_harm(tmp_path):
    source = copy_fixture("tf1-add-accumulate", tmp_path)
    with mount(source) as reference:
        expected = contents(reference.path)
    with mount(source) as m:
        for file in source.rename(tmp_path / "moved").rglob("*.*"):
            file.chmod(0o400)
        assert contents(m.path) == expected


def test_touching_a_checkpoint_does_no_harm(prefix):
    with mount(prefix) as m, raw_path(m.path, "b").open("rb", buffering=0) as file:
        start = file.read(100)
        for touched in prefix.parent.iterdir():
            touched.touch()
        assert start + file.read() == OLD["b"].tobytes()
        assert np.array_equal(np.load(m / "export/variables.npz")["a"], OLD["a"])


def test_truncating_a_shard_spoils_only_what_was_cut(prefix, shard):
    with mount(prefix) as m:
        os.truncate(shard, shard.stat().st_size - 1)
        for view in VIEWS_OF_B:
            assert_unreadable(m / view)
        assert raw_path(m.path, "b").stat().st_size == OLD["b"].nbytes
        assert raw_path(m.path, "a").read_bytes() == OLD["a"].tobytes()
        assert shard.name in m.stderr


def test_rewriting_in_place_spoils_only_what_changed(prefix):
    with mount(prefix) as m:
        write_bundle(prefix, NEW)
        for view in VIEWS_OF_B:
            assert_unreadable(m / view)
        assert raw_path(m.path, "a").read_bytes() == OLD["a"].tobytes()


@pytest.mark.parametrize("options", ["", "noverify"])
@pytest.mark.parametrize("first_read", [100, OLD["b"].nbytes])
def test_an_open_file_never_continues_into_a_rewritten_save(prefix, options, first_read):
    with mount(prefix, options=options) as m, raw_path(m.path, "b").open("rb") as file:
        assert file.read(first_read) == OLD["b"].tobytes()[:first_read]
        write_bundle(prefix, NEW)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        with pytest.raises(OSError, match="Input/output error"):
            os.pread(file.fileno(), 100, OLD["b"].nbytes - 100)


def test_a_tensor_reads_again_once_its_shard_is_restored(prefix, shard):
    with mount(prefix) as m:
        os.truncate(shard, 0)
        for view in VIEWS_OF_B:
            assert_unreadable(m / view)
        write_bundle(prefix, OLD)
        with mount(prefix) as fresh:
            for view in VIEWS_OF_B:
                assert (m / view).read_bytes() == (fresh / view).read_bytes()


def test_constants_of_a_rewritten_graph_are_refused_for_want_of_checksums(tmp_path):
    graph = tmp_path / "model.pb"
    graph.write_bytes(graph_def([const("b", OLD["b"])]))
    os.utime(graph, (1e9, 1e9))
    with mount(graph) as m:
        assert raw_path(m.path, "b").stat().st_size == OLD["b"].nbytes
        graph.write_bytes(graph_def([const("b", NEW["b"])]))
        assert_unreadable(raw_path(m.path, "b"))
        assert "model.pb has changed" in m.stderr


def test_a_truncated_graph_is_reported_and_spares_the_variables(tmp_path):
    source = copy_fixture("tf1-add-accumulate", tmp_path)
    with mount(FIXTURES / source.name) as reference, mount(source) as m:
        os.truncate(source / "saved_model.pb", 100)
        assert "saved_model.pb has changed" in (m / "problems.txt").read_text()
        assert contents(m / "npy") == contents(reference / "npy")


def test_a_rewritten_asset_is_refused(tmp_path):
    source = copy_fixture("many-signatures", tmp_path)
    asset, = (source / "assets").iterdir()
    os.utime(asset, (1e9, 1e9))
    with mount(source) as m:
        flip_byte(asset, 0)
        assert_unreadable(m / "assets" / asset.name)
