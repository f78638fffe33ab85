"""V2 checkpoints in layouts that the fixtures lack."""
import mmap
import os
import random

import numpy as np
import pytest

from support.bundle import Bundle, bundle_header, write_bundle
from support.crc32c import crc32c
from support.dtypes import DTYPES
from support.mount import mount
from support.programs import smfs
from support.slices import grid
from support.tensor import bfloat16, tensor, variant
from support.tree_reading import numpy_save, read_tsv, variables_by_key

NUMERIC = [name for name, dtype in DTYPES.items() if dtype.storage != "O"]
WIDENED = [name for name in NUMERIC if name.startswith(("bfloat", "float8")) or name[-2:] in ("t2", "t4")]


def random_tensor(dtype, shape):
    storage = np.dtype(DTYPES[dtype].storage)
    data = random.Random(dtype).randbytes(int(np.prod(shape)) * storage.itemsize)
    if dtype == "bool":
        data = bytes(byte & 1 for byte in data)
    return tensor(np.frombuffer(data, storage).reshape(shape), dtype)


def require_tensors(mounted, tensors):
    rows = variables_by_key(mounted.path)
    assert rows.keys() == tensors.keys()
    assert (mounted / "problems.txt").read_text() == ""
    for key, value in tensors.items():
        value = tensor(value)
        assert (mounted / f"variables/{key}/value.raw").read_bytes() == value.raw, key
        assert (rows[key]["dtype"], rows[key]["crc32c"]) == (value.dtype, f"{crc32c(value.raw):08x}"), key
        if value.dtype not in WIDENED:
            array = value.array.astype("S") if value.dtype == "string" else value.array
            assert (mounted / f"npy/{key}.npy").read_bytes() == numpy_save(array), key


@pytest.mark.parametrize("layout", [
    {"block_size": 64}, {"snappy": True}, {"block_size": 300, "snappy": True}, {"shards": 40}], ids=str)
def test_blocks_compression_and_shards(tmp_path, layout):
    tensors = {f"layer_{i}/kernel": np.arange(i % 7, dtype="f4") + i for i in range(100)}
    with mount(write_bundle(tmp_path / "m", tensors, **layout)) as mounted:
        require_tensors(mounted, tensors)


@pytest.mark.parametrize("big_endian", [False, True])
def test_every_dtype(tmp_path, big_endian):
    tensors = {f"{dtype}_rank{len(shape)}": random_tensor(dtype, shape)
               for dtype in NUMERIC for shape in ((), (3, 5), (2, 0, 3))}
    tensors["words"] = tensor([b"one", b"", b"x" * 300])
    with mount(write_bundle(tmp_path / "m", tensors, big_endian=big_endian)) as mounted:
        require_tensors(mounted, tensors)


@pytest.mark.parametrize("dtype, patterns, values", [
    ("bfloat16", [0x3F80, 0xC000, 0x7F80, 0x0001], np.float32([1, -2, np.inf, 2.0 ** -133])),
    ("float8_e5m2", [0x3C, 0x7B, 0xFC, 0x7F, 1], np.float32([1, 57344, -np.inf, np.nan, 2 ** -16])),
    ("float8_e4m3fn", [0x38, 0x7E, 0x7F, 1], np.float32([1, 448, np.nan, 2 ** -9])),
    ("float8_e4m3fnuz", [0x40, 0x7F, 0x80, 1], np.float32([1, 240, np.nan, 2 ** -10])),
    ("float8_e4m3b11fnuz", [0x58, 0x7F, 0x80, 1], np.float32([1, 30, np.nan, 2 ** -13])),
    ("float8_e5m2fnuz", [0x40, 0x7F, 0x80, 1], np.float32([1, 57344, np.nan, 2 ** -17])),
    ("int4", [0x0F, -1, 7, 8], np.int8([-1, -1, 7, -8])),
    ("uint4", [0x0F, 0xF1], np.uint8([15, 1])),
    ("int2", [3, 1, 2], np.int8([-1, 1, -2])),
    ("uint2", [3, 1], np.uint8([3, 1])),
])
def test_narrow_types_widen_exactly(tmp_path, dtype, patterns, values):
    with mount(write_bundle(tmp_path / "m", {"w": tensor(patterns, dtype)})) as mounted:
        np.testing.assert_array_equal(np.load(mounted / "npy/w.npy"), values, strict=True)


def test_npy_headers_of_every_length(tmp_path):
    tensors = {f"r{rank}_{width}": np.zeros((width,) + (1,) * (rank - 1), "i2")
               for rank in range(1, 33) for width in (1, 1000)}
    with mount(write_bundle(tmp_path / "m", tensors)) as mounted:
        require_tensors(mounted, tensors)


PINWHEEL = [[(0, 2), (0, 4), None], [(0, 4), (4, 3), None], [(4, 2), (2, 5), None], [(2, 4), (0, 2), None],
            [(2, 2), (2, 2), None]]


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("boxes", [
    grid((6, 7, 70), {0: [1, 4]}), grid((6, 7, 70), {1: [3]}), grid((6, 7, 70), {2: [1, 64, 69]}),
    grid((6, 7, 70), {0: [3], 1: [2, 5], 2: [65]})[::-1], PINWHEEL,
], ids=["outer", "middle", "inner", "all-reversed", "no-grid"])
def test_partitions_are_joined(tmp_path, boxes, big_endian):
    shape = (6, 7, 70)
    tensors = {dtype: random_tensor(dtype, shape) for dtype in ("uint8", "bfloat16", "int32", "complex128")}
    tensors["string"] = tensor(np.arange(6 * 7 * 70).astype("S4").reshape(shape))
    bundle = Bundle(tmp_path / "m", shards=3, big_endian=big_endian)
    for key, value in tensors.items():
        bundle.add_sliced(key, value, boxes)
    with mount(bundle.write()) as mounted:
        require_tensors(mounted, tensors)


def test_strings_are_any_bytes(tmp_path):
    tensors = {"binary": [b"\0\xff\n", b"a\0b"], "scalar": b"alone", "blank": [b"", b""],
               "none": tensor([], "string"), "long": [[b"x" * 300_000, b"y"], [b"", b"z"]]}
    with mount(write_bundle(tmp_path / "m", tensors)) as mounted:
        require_tensors(mounted, tensors)


def test_variants_are_served_as_stored_and_have_no_npy(tmp_path):
    bundle = Bundle(tmp_path / "m")
    bundle.add("state", tensor([variant("tensorflow::Iterator", b"abc"), variant("other")], "variant"))
    with mount(bundle.write()) as mounted:
        stored = bundle.shard_path().read_bytes()
        assert (mounted / "variables/state/value.raw").read_bytes() == stored
        assert read_tsv(mounted / "variables.tsv")[0]["crc32c"] == f"{crc32c(stored):08x}"
        assert not (mounted / "variables/state/value.npy").exists()
        assert not (mounted / "npy/state.npy").exists()


@pytest.mark.parametrize("big_endian", [False, True])
def test_unaligned_reads_and_mmap_of_large_tensors(tmp_path, big_endian):
    values = np.arange(100_003, dtype="f8")
    tensors = {"odd": np.int8([1, 2, 3]), "wide": values, "brain": bfloat16(values % 256)}
    with mount(write_bundle(tmp_path / "m", tensors, big_endian=big_endian)) as mounted:
        for key, expected in (("wide", numpy_save(values)), ("brain", numpy_save(np.float32(values % 256)))):
            with open(mounted / f"npy/{key}.npy", "rb") as file:
                for offset in (len(expected) - 5, 200_001, 127, len(expected) + 1):
                    assert os.pread(file.fileno(), 9001, offset) == expected[offset:offset + 9001]
                with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
                    assert mapped[:] == expected


def test_unknown_dtype_does_not_hide_its_neighbour(tmp_path):
    bundle = Bundle(tmp_path / "m")
    bundle.add("future", np.uint8([1, 2]), dtype=77)
    bundle.add("w", np.float32([1]))
    with mount(bundle.write()) as mounted:
        assert sorted(os.listdir(mounted / "variables")) == ["future", "w"]
        assert np.load(mounted / "npy/w.npy").tolist() == [1]


def test_checkpoint_without_tensors(tmp_path):
    with mount(write_bundle(tmp_path / "m", {})) as mounted:
        assert (mounted / "variables.tsv").read_text() == (
            "path\tdtype\tshape\telements\tcrc32c\trole\tname\tkey\n")
        assert os.listdir(mounted / "variables") == []


@pytest.mark.parametrize("version", [{"min_consumer": 2}, {"bad_consumers": [1]}], ids=str)
def test_later_format_version_is_refused(tmp_path, version):
    bundle = Bundle(tmp_path / "m")
    bundle.add("w", [1.0])
    bundle.header = bundle_header(**version)
    assert str(bundle.index_path) in smfs(bundle.write(), tmp_path / "mnt", status=1).stderr
