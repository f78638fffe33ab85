"""The computed views through a mount: seeks, mappings, and how much they read."""
import mmap
import os
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.bundle import write_bundle
from support.fixtures import FIXTURES
from support.mount import mount
from support.programs import smtool
from support.tensor import Sparse
from support.view_readers import parse_safetensors, parse_stats, parse_stats_table

MIB = 1 << 20
PAST_4_GIB = (1 << 30) + 1024


def floats_ending_in(value, shape):
    return Sparse("float32", shape, {4 * (int(np.prod(shape)) - 1): np.float32(value).tobytes()})


def mapped(path):
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)


def test_tail_of_a_billion_elements_reads_a_few(tmp_path):
    with mount(write_bundle(tmp_path / "m", {"w": floats_ending_in(2.5, [100000, 10000])})) as tree:
        before = tree.bytes_read
        lines = subprocess.check_output(["tail", "-n", "2", tree / "text/w.txt"]).splitlines(keepends=True)
        assert [(index, float(value)) for index, value in map(bytes.split, lines)] == [
            (b"99999,9998", 0), (b"99999,9999", 2.5)]
        assert (tree / "text/w.txt").stat().st_size == 10 ** 9 * len(lines[0])
        with (tree / "text/w.txt").open("rb") as file:
            assert os.pread(file.fileno(), 11, 123456789 * len(lines[0])) == b"12345,6789 "
        assert tree.bytes_read - before < MIB


def test_sizes_are_known_without_reading_tensors(tmp_path):
    with mount(write_bundle(tmp_path / "m", {"w": Sparse("float32", [1 << 14, 1 << 14])})) as tree:
        before = tree.bytes_read
        files = ["stats.tsv", "variables/w/stats", "plots/w.svg", "text/w.txt",
                 *(f"export/{name}" for name in os.listdir(tree / "export"))]
        assert len(files) == 8 and all((tree / name).stat().st_size for name in files)
        assert tree.bytes_read - before < MIB


@pytest.mark.threads
def test_statistics_are_computed_once_for_all_readers(tmp_path):
    size = 32 * MIB
    with mount(write_bundle(tmp_path / "m", {"w": floats_ending_in(3, [size // 4])})) as tree:
        before = tree.bytes_read
        with ThreadPoolExecutor() as pool:
            table, *singles = pool.map(lambda name: (tree / name).read_text(),
                                       ["stats.tsv", "variables/w/stats", "by-name/w/stats"])
        figures = parse_stats_table(table)["w"]
        assert figures["max"] == 3 and list(map(parse_stats, singles)) == [figures, figures]
        assert size <= tree.bytes_read - before < size + MIB


def test_the_stats_of_one_tensor_read_no_other(tmp_path):
    with mount(write_bundle(tmp_path / "m", {"huge": Sparse("float32", [1 << 28]), "w": [1.0]})) as tree:
        before = tree.bytes_read
        assert parse_stats((tree / "variables/w/stats").read_text())["mean"] == 1
        assert tree.bytes_read - before < MIB


def test_safetensors_maps_past_4_gib(tmp_path):
    model = write_bundle(tmp_path / "m", {"big": floats_ending_in(7, [PAST_4_GIB]), "last": np.int8([1, 2])})
    with mount(model) as tree, mapped(tree / "export/variables.safetensors") as data:
        big, last = map(parse_safetensors(data).get, ["big", "last"])
        assert data[big.end - 8:big.end] == np.float32([0, 7]).tobytes()
        assert last.start > 1 << 32 and data[last.start:last.end] == b"\1\2"
        assert tree.bytes_read < 4 * MIB


def test_npz_reaches_past_4_gib_in_bounded_memory(tmp_path):
    model = write_bundle(tmp_path / "m", {"big": Sparse("float32", [PAST_4_GIB]), "last": np.int8([1, 2])})
    with mount(model) as tree, np.load(tree / "export/variables.npz") as arrays:
        assert arrays["last"].tolist() == [1, 2]
        assert arrays.zip.getinfo("last.npy").header_offset > 1 << 32
        assert arrays.zip.getinfo("big.npy").file_size == (tree / "npy/big.npy").stat().st_size
        # A sanitizer's own memory would swamp the figure.
        assert "SMFS_SANITIZER" in os.environ or tree.peak_resident_bytes < 32 * MIB


@pytest.mark.threads
def test_mapped_views_equal_those_of_smtool():
    model = FIXTURES / "keras-adam-checkpoint"
    names = ["stats.tsv", "text/layer_with_weights-0/kernel.txt", "plots/layer_with_weights-0/kernel.svg",
             "export/variables.safetensors", "export/weights.safetensors", "export/variables.npz"]
    with mount(model) as tree:
        for name in names:
            with mapped(tree / name) as data:
                backwards = [data[start:start + 4096] for start in reversed(range(0, len(data), 4096))]
            assert b"".join(reversed(backwards)) == smtool("cat", model, name).data, name
        with zipfile.ZipFile(tree / "export/weights.npz") as archive:
            assert len(archive.namelist()) == 4 and archive.testzip() is None
