"""V1 checkpoints: one table file, or several, with the data inside."""
import errno

import numpy as np
import pytest

from support.bundle import flip_byte
from support.crc32c import crc32c
from support.mount import mount
from support.slices import grid
from support.tensor import tensor, typed_values
from support.tree_reading import numpy_save, variables_by_key
from support.v1 import SliceFile, write_v1

GRID = np.arange(-60, 60).reshape(10, 12)
TENSORS = {dtype: GRID.astype(dtype) for dtype in (
    "float16", "float32", "float64", "int8", "uint8", "int16", "uint16", "int32", "int64", "bool",
    "complex64", "complex128")}
TENSORS |= {"words": GRID.astype("S3"), "scalar": np.array(2.5, "f4"), "empty": np.zeros((0, 3), "f4")}
BOXES = {key: grid(GRID.shape, {0: [3], 1: [5, 6]}) for key, value in TENSORS.items() if value.size > 1}


def require_eio(path):
    with pytest.raises(OSError) as raised:
        path.read_bytes()
    assert raised.value.errno == errno.EIO


@pytest.mark.parametrize("layout", [
    {}, {"shards": 4}, {"boxes": BOXES}, {"snappy": True}, {"block_size": 100},
    {"shards": 4, "boxes": BOXES, "snappy": True, "block_size": 500},
], ids=lambda layout: "+".join(layout) or "plain")
def test_layouts(tmp_path, layout):
    write_v1(tmp_path / "model.ckpt", TENSORS, **layout)
    with mount(tmp_path / "model.ckpt") as mounted:
        rows = variables_by_key(mounted.path)
        assert rows.keys() == TENSORS.keys()
        assert (mounted / "problems.txt").read_text() == ""
        for key, value in TENSORS.items():
            assert (mounted / f"npy/{key}.npy").read_bytes() == numpy_save(value), key
            assert rows[key]["crc32c"] == f"{crc32c(tensor(value).raw):08x}", key


@pytest.mark.parametrize("snappy", [False, True])
def test_integers_that_span_many_reads(tmp_path, snappy):
    values = np.arange(-20_000, 20_000) ** 3
    with mount(*write_v1(tmp_path / "m", {"w": values}, snappy=snappy)) as mounted:
        with open(mounted / "variables/w/value.raw", "rb") as file:
            file.seek(8 * 39_000)
            assert file.read() == values[39_000:].tobytes()
        assert (mounted / "npy/w.npy").read_bytes() == numpy_save(values)


@pytest.mark.parametrize("lost", [0, 1])
def test_missing_shard(tmp_path, lost):
    files = write_v1(tmp_path / "m", {"0": [0.0], "1": [1.0], "cut": GRID}, shards=2,
                     boxes={"cut": grid(GRID.shape, {0: [5]})})
    files[lost].unlink()
    with mount(tmp_path / "m") as mounted:
        assert files[lost].name in mounted.stderr
        assert files[lost].name in (mounted / "problems.txt").read_text()
        assert np.load(mounted / f"npy/{1 - lost}.npy").tolist() == [1 - lost]
        require_eio(mounted / "variables/cut/value.raw")


def test_damaged_block_spoils_only_its_tensor(tmp_path):
    values = np.arange(1000, dtype="f4")
    file, = write_v1(tmp_path / "m", {"a": values + 0.5, "b": values, "c": -values}, block_size=10)
    flip_byte(file, file.read_bytes().index(values.tobytes()) + 2000)
    with mount(file) as mounted:
        require_eio(mounted / "npy/b.npy")
        assert (mounted / "npy/a.npy").read_bytes() == numpy_save(values + 0.5)
        assert (mounted / "npy/c.npy").read_bytes() == numpy_save(-values)
        assert variables_by_key(mounted.path)["b"]["crc32c"] == "--------"


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_too_few_values_are_damage_and_do_not_repeat(tmp_path, dtype):
    file = SliceFile()
    file.add("w", dtype, [5], [None], typed_values(tensor([1, 2], dtype)))
    (tmp_path / "m").write_bytes(file.encode())
    with mount(tmp_path / "m") as mounted:
        require_eio(mounted / "variables/w/value.raw")
