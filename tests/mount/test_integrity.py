"""Damaged data gives EIO, and spoils nothing else."""
import errno
import os
import random
import signal
import subprocess
import sys

import numpy as np
import pytest

from support.bundle import Bundle, flip_byte
from support.crc32c import crc32c
from support.fixtures import EXPECTED, copy_fixture, digest
from support.mount import mount
from support.programs import VERIFIED_FIRST
from support.slices import grid
from support.tensor import bfloat16, tensor, variant
from support.tree_reading import numpy_save, variables_by_key

VALUES = np.arange(512 * 512, dtype="f4").reshape(512, 512)
NEIGHBOUR = np.float32([1, 2, 3])
CHUNK = 64 * 1024
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 1048576\n"


def require_eio(action, *arguments):
    with pytest.raises(OSError) as raised:
        action(*arguments)
    assert raised.value.errno == errno.EIO


def write_damaged(prefix, value=VALUES, boxes=None, position=5, **options):
    bundle = Bundle(prefix, **options)
    bundle.add("before", NEIGHBOUR)
    entry = bundle.add_sliced("w", value, boxes)[1] if boxes else bundle.add("w", value)
    bundle.add("zafter", NEIGHBOUR)
    bundle.write()
    bundle.corrupt(entry, position)
    return prefix


def require_sound_neighbours(mounted):
    for key in ("before", "zafter"):
        assert (mounted / f"npy/{key}.npy").read_bytes() == numpy_save(NEIGHBOUR)


@pytest.fixture(scope="module")
def damaged(tmp_path_factory):
    return write_damaged(tmp_path_factory.mktemp("damaged") / "m")


@pytest.mark.parametrize("view", [
    "variables/w/value.raw", "variables/w/value.npy", "variables/w/stats", "by-name/w/value.npy", "npy/w.npy",
    "text/w.txt", "plots/w.svg", "export/variables.safetensors", "export/weights.npz"])
def test_every_view_fails_every_time(damaged, view):
    with mount(damaged) as mounted:
        for _ in range(3):
            require_eio((mounted / view).read_bytes)
        require_sound_neighbours(mounted)
    assert "checksum" in mounted.stderr


def read_chunks(path, order, reopen):
    offsets = list(range(0, path.stat().st_size, CHUNK))
    order(offsets)
    for group in ([offset] for offset in offsets) if reopen else [offsets]:
        with open(path, "rb", buffering=0) as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)
            for offset in group:
                # A short read is the kernel's way to put off an error.
                end = min(offset + CHUNK, path.stat().st_size)
                while offset < end:
                    data = os.pread(file.fileno(), end - offset, offset)
                    assert data
                    offset += len(data)


@pytest.mark.parametrize("reopen", [False, True], ids=["one-open", "many-opens"])
@pytest.mark.parametrize("order", [list.reverse, lambda offsets: random.Random(1).shuffle(offsets)],
                         ids=["backwards", "shuffled"])
@pytest.mark.parametrize("view", ["variables/w/value.raw", "npy/w.npy", "text/w.txt"])
def test_any_order_fails(damaged, view, order, reopen):
    with mount(damaged) as mounted:
        for _ in range(2):
            require_eio(read_chunks, mounted / view, order, reopen)


@pytest.mark.parametrize("case", [
    {"position": -1}, {"big_endian": True}, {"value": bfloat16(VALUES)}, {"value": np.float64(1)},
    {"boxes": grid(VALUES.shape, {0: [100, 200]})}, {"boxes": grid(VALUES.shape, {1: [100, 200]})},
    {"value": [b"some", b"words"], "position": -1},
    {"value": tensor([variant("tensorflow::Iterator")], "variant")},
], ids=["last-byte", "big-endian", "widened", "scalar", "rows", "columns", "string", "variant"])
def test_any_storage_fails(tmp_path, case):
    with mount(write_damaged(tmp_path / "m", **case)) as mounted:
        files = sorted((mounted / "variables/w").glob("value.*"))
        assert files
        for path in files:
            require_eio(path.read_bytes)
        require_sound_neighbours(mounted)


def test_damaged_string_lengths(tmp_path):
    with mount(write_damaged(tmp_path / "m", [b"some", b"words"], position=0)) as mounted:
        for view in ("variables/w/value.raw", "npy/w.npy", "text/w.txt"):
            require_eio((mounted / view).read_bytes)
        assert "w.npy" in os.listdir(mounted / "npy")
        require_sound_neighbours(mounted)


def test_mapped_reader_gets_sigbus(damaged):
    script = ("import mmap, resource, sys; resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
              "file = open(sys.argv[1]); mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)[:]")
    with mount(damaged) as mounted:
        for key, status in (("w", -signal.SIGBUS), ("w", -signal.SIGBUS), ("before", 0)):
            assert subprocess.run([sys.executable, "-c", script, mounted / f"npy/{key}.npy"],
                                  timeout=60).returncode == status


def read_part(path, offset, size):
    with open(path, "rb", buffering=0) as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)
        return os.pread(file.fileno(), size, offset)


def write_damaged_npz(stem, value):
    path = stem.with_suffix(".npz")
    np.savez(path, w=value)
    flip_byte(path, 4096)
    return path


@pytest.mark.parametrize("write", [write_damaged, write_damaged_npz])
def test_no_part_of_a_damaged_tensor_of_16_mib_is_served(tmp_path, write):
    with mount(write(tmp_path / "m", np.ones(VERIFIED_FIRST, np.uint8))) as mounted:
        for offset in 0, VERIFIED_FIRST // 2:
            require_eio(read_part, mounted / "variables/w/value.raw", offset, 16)


@pytest.mark.parametrize("write", [write_damaged, write_damaged_npz])
def test_part_of_a_larger_tensor_costs_only_its_bytes(tmp_path, write):
    with mount(write(tmp_path / "m", np.ones(VERIFIED_FIRST + 1, np.uint8))) as mounted:
        before = mounted.bytes_read
        assert read_part(mounted / "variables/w/value.raw", VERIFIED_FIRST // 2, 16) == b"\1" * 16
        assert mounted.bytes_read - before < VERIFIED_FIRST // 8
        require_eio((mounted / "variables/w/value.raw").read_bytes)


def test_listing_reads_no_tensor_data(damaged):
    with mount(damaged) as mounted:
        for path in mounted.path.rglob("*"):
            path.lstat()
        assert f"{crc32c(VALUES.tobytes()):08x}" in (mounted / "variables.tsv").read_text()
        assert (mounted / "problems.txt").read_text() == ""
        assert mounted.bytes_read < VALUES.nbytes // 2


def test_noverify_serves_the_damaged_bytes(damaged):
    expected = bytearray(VALUES.tobytes())
    expected[5] ^= 0xFF
    with mount(damaged, options="noverify") as mounted:
        assert (mounted / "variables/w/value.raw").read_bytes() == expected
        assert np.load(mounted / "npy/w.npy").tobytes() == expected


@pytest.mark.parametrize("options", ["", "noverify"])
@pytest.mark.parametrize("damage, phrase", [
    (os.unlink, "is missing"), (lambda shard: os.truncate(shard, VALUES.nbytes - 1), str(VALUES.nbytes)),
    (lambda shard: shard.write_text(LFS_POINTER), "git lfs pull"),
], ids=["missing", "short", "lfs"])
def test_unusable_shard(tmp_path, damage, phrase, options):
    bundle = Bundle(tmp_path / "m", shards=2)
    bundle.add("before", NEIGHBOUR)
    bundle.add("zafter", NEIGHBOUR)
    bundle.add("w", VALUES, 1)
    bundle.write()
    damage(bundle.shard_path(1))
    with mount(bundle.prefix, options=options) as mounted:
        for text in (mounted.stderr, (mounted / "problems.txt").read_text()):
            assert bundle.shard_path(1).name in text and phrase in text
        assert variables_by_key(mounted.path)["w"]["crc32c"] == f"{crc32c(VALUES.tobytes()):08x}"
        assert (mounted / "variables/w/value.raw").stat().st_size == VALUES.nbytes
        for view in ("variables/w/value.raw", "npy/w.npy"):
            require_eio((mounted / view).read_bytes)
        require_sound_neighbours(mounted)


def test_lfs_pointer_is_not_served_as_a_small_tensor(tmp_path):
    bundle = Bundle(tmp_path / "m")
    bundle.add("w", NEIGHBOUR)
    bundle.write()
    bundle.shard_path().write_text(LFS_POINTER)
    with mount(bundle.prefix, options="noverify") as mounted:
        assert "git lfs pull" in mounted.stderr
        require_eio((mounted / "variables/w/value.raw").read_bytes)


def test_short_shard_keeps_the_tensors_before_the_cut(tmp_path):
    prefix = write_damaged(tmp_path / "m")
    os.truncate(f"{prefix}.data-00000-of-00001", 1000)
    with mount(prefix) as mounted:
        assert (mounted / "npy/before.npy").read_bytes() == numpy_save(NEIGHBOUR)
        require_eio((mounted / "npy/zafter.npy").read_bytes)


FILE_DAMAGE = {
    "truncated": lambda path: os.truncate(path, path.stat().st_size // 2),
    "empty": lambda path: os.truncate(path, 0),
    "flipped": lambda path: flip_byte(path, 0),
    "lfs": lambda path: path.write_text(LFS_POINTER),
    "missing": os.unlink,
}


@pytest.mark.parametrize("damage", FILE_DAMAGE)
def test_damaged_graph_leaves_the_variables(tmp_path, damage):
    model = copy_fixture("keras2-saved-model", tmp_path)
    FILE_DAMAGE[damage](model / "saved_model.pb")
    key = "layer_with_weights-0/kernel/.ATTRIBUTES/VARIABLE_VALUE"
    with mount(model) as mounted:
        assert "saved_model.pb" in mounted.stderr
        assert "saved_model.pb" in (mounted / "problems.txt").read_text()
        assert digest((mounted / "by-name/conv/kernel/value.raw").read_bytes()) == (
            EXPECTED[model.name]["tensors"][key]["raw"])


@pytest.mark.parametrize("damage", FILE_DAMAGE)
def test_damaged_index_leaves_the_graph(tmp_path, damage):
    model = copy_fixture("keras2-saved-model", tmp_path)
    FILE_DAMAGE[damage](model / "variables/variables.index")
    with mount(model) as mounted:
        assert "variables.index" in mounted.stderr
        assert "variables.index" in (mounted / "problems.txt").read_text()
        assert (mounted / "signatures/serving_default/method_name").read_text().endswith("predict\n")
        assert "Conv2D" in (mounted / "graph/ops.tsv").read_text()
        # The graph's constants must not pass for its variables.
        assert os.listdir(mounted / "variables") == []
