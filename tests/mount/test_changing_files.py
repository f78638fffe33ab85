"""What was read and still holds stays readable, and what changed is never served."""
import os
import shutil
import time

import numpy as np
import pytest

from support.bundle import flip_byte, write_bundle
from support.fixtures import FIXTURES, copy_fixture
from support.folder_contents import contents
from support.graph import const, graph_def
from support.mount import mount
from support.polling import eventually
from support.process_facts import held_files
from support.programs import VERIFIED_FIRST, smtool
from support.saved_model import meta_graph, write_saved_model
from support.trainer import raw_path
from support.unreadable import assert_unreadable

VALUES = np.arange(1 << 19, dtype=np.int32)
MODELS_TO_EVICT = 24


def rewrite_keeping_mtime(path, data):
    before = path.stat()
    assert len(data) == before.st_size

    def rewrite():  # until the clock has moved on
        path.write_bytes(data)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        return path.stat().st_ctime_ns != before.st_ctime_ns

    assert eventually(rewrite)


def exported(folder, values):
    return smtool("cat", write_bundle(folder / "scratch/m", {"w": values}), "export/weights.safetensors").data


@pytest.mark.parametrize("fixture", ["keras2-saved-model", "frozen", "v1-sharded"])
def test_touching_every_file_of_a_small_model_loses_nothing(tmp_path, fixture):
    source = copy_fixture(fixture, tmp_path)
    with mount(source) as reference:
        expected = contents(reference.path)
    with mount(source) as m:
        for file in source.rglob("*"):
            os.utime(file, (2e9, 2e9))
        assert contents(m.path) == expected


def test_a_large_graph_keeps_what_was_read_before_a_touch(tmp_path):
    graph = tmp_path / "model.pb"
    graph.write_bytes(graph_def([const("small", [5.0]), const("large", VALUES)]))
    with mount(graph) as m:
        os.utime(graph, (2e9, 2e9))
        assert "Const\t2" in (m / "graph/ops.tsv").read_text()
        assert np.load(m / "npy/small.npy").tolist() == [5]
        assert (m / "problems.txt").read_text() == ""
        assert_unreadable(raw_path(m.path, "large"))  # nothing can show that it is the same
        assert "model.pb has changed" in (m / "problems.txt").read_text()


def test_a_shard_rewritten_with_the_same_size_and_mtime_is_not_served(tmp_path):
    prefix = write_bundle(tmp_path / "ckpt", {"w": VALUES})
    with mount(prefix) as m:
        assert raw_path(m.path, "w").read_bytes() == VALUES.tobytes()
        rewrite_keeping_mtime(prefix.with_suffix(".data-00000-of-00001"), (-VALUES).tobytes())
        assert_unreadable(m / "npy/w.npy")


def test_nor_is_a_file_without_checksums(tmp_path):
    path = tmp_path / "m.safetensors"
    path.write_bytes(exported(tmp_path, VALUES))
    with mount(path) as m:
        rewrite_keeping_mtime(path, exported(tmp_path, -VALUES))
        assert_unreadable(m / "npy/w.npy")


@pytest.mark.parametrize("change", [lambda path: path.chmod(0o400), lambda path: path.unlink(),
                                    lambda path: path.rename(path.with_name("other")),
                                    lambda path: os.link(path, path.with_name("other"))])
def test_what_moves_only_ctime_does_no_harm(tmp_path, change):
    path = tmp_path / "m.safetensors"
    path.write_bytes(exported(tmp_path, VALUES))
    with mount(path) as m:
        time.sleep(0.02)  # longer than a tick of the kernel's clock
        change(path)
        assert raw_path(m.path, "w").read_bytes() == VALUES.tobytes()


def test_truncation_keeps_the_tables_and_shows_in_problems(tmp_path):
    source = copy_fixture("keras2-saved-model", tmp_path)
    shard, = source.glob("variables/*.data-*")
    with mount(source) as m:
        os.truncate(shard, 10)
        assert "layer_with_weights-0/kernel" in (m / "variables.tsv").read_text()
        assert "serving_default" in (m / "summary.txt").read_text()
        assert all(path.lstat() for path in [*m.path.iterdir(), *(m / "export").iterdir()])
        assert "holds 10 now" in (m / "problems.txt").read_text()


def test_problems_are_not_cached_past_a_truncation(tmp_path):
    prefix = write_bundle(tmp_path / "ckpt", {"w": VALUES})
    with mount(prefix) as m:
        assert (m / "problems.txt").read_text() == ""
        os.truncate(prefix.with_suffix(".data-00000-of-00001"), 10)
        assert f"it held {VALUES.nbytes} bytes, and holds 10 now" in (m / "problems.txt").read_text()


def test_a_truncated_zip_is_one_problem(tmp_path):
    path = shutil.copy(FIXTURES / "numpy/stored.npz", tmp_path)
    with mount(path) as m:
        os.truncate(path, 10)
        assert (m / "problems.txt").read_text().count("holds 10 now") == 1


def test_everything_recovers_once_a_short_shard_is_completed(tmp_path):
    source = copy_fixture("keras2-saved-model", tmp_path)
    shard, = source.glob("variables/*.data-*")
    whole = shard.read_bytes()
    os.truncate(shard, 10)
    views = ["variables/layer_with_weights-0/kernel/stats", "plots/layer_with_weights-0/kernel.svg",
             "export/variables.npz", "export/weights.npz", "by-name/conv/kernel/value.npy"]
    with mount(source) as m, mount(FIXTURES / source.name) as reference:
        for view in views:
            assert_unreadable(m / view)
        shard.write_bytes(whole)
        for view in views:
            assert (m / view).read_bytes() == (reference / view).read_bytes()


def evict(m, base, name):
    for number in range(1, MODELS_TO_EVICT):
        (m / str(number) / "variables.tsv").read_bytes()
    assert eventually(lambda: not any(file.startswith(f"{name}/") for file in held_files(m.pid, base)))


@pytest.fixture
def base(tmp_path):
    write_saved_model(tmp_path / "base/0", meta_graph(), variables={"w": VALUES},
                      files={"assets/b.txt": b"b"})
    for number in range(1, MODELS_TO_EVICT):
        shutil.copytree(tmp_path / "base/0", tmp_path / "base" / str(number))
    return tmp_path / "base"


def test_an_asset_added_to_a_closed_model_takes_no_other_assets_place(base):
    with mount(base, options="all,direct_io") as m:
        assert (m / "0/assets/b.txt").read_bytes() == b"b"
        (base / "0/assets/a.txt").write_bytes(b"a")
        evict(m, base, "0")
        assert (m / "0/assets/b.txt").read_bytes() == b"b"
        assert (m / "0/assets/a.txt").read_bytes() == b"a"


def test_an_asset_added_to_an_open_model_appears(base):
    with mount(base, options="all") as m:
        assert os.listdir(m / "0/assets") == ["b.txt"]
        (base / "0/assets/a.txt").write_bytes(b"a")
        assert eventually(lambda: os.listdir(m / "0/assets") == ["a.txt", "b.txt"])


def test_a_rewritten_asset_appears_in_a_mount_that_follows(base):
    with mount(base, options="all") as m:
        assert (m / "0/assets/b.txt").stat().st_size == 1
        (base / "0/assets/b.txt").write_bytes(b"longer")
        assert eventually(lambda: (m / "0/assets/b.txt").read_bytes() == b"longer")


@pytest.mark.parametrize("options", ["all", "all,direct_io"])
def test_closing_a_model_does_not_let_a_damaged_tensor_through_in_halves(base, options):
    half = VERIFIED_FIRST
    write_bundle(base / "0/variables/variables", {"w": np.ones(2 * half, np.uint8)})
    shard = base / "0/variables/variables.data-00000-of-00001"
    flip_byte(shard, 0)
    os.utime(shard, (1e9, 1e9))  # or it would pass for a save that is under way
    with mount(base, options=options) as m:
        with raw_path(m / "0", "w").open("rb", buffering=0) as file:
            assert len(file.read(half)) == half
        evict(m, base, "0")
        with raw_path(m / "0", "w").open("rb") as file, pytest.raises(OSError, match="Input/output error"):
            file.seek(half)
            file.read()
