"""The limits of safetensors, NumPy and PyTorch files, in 2 GB of address space."""
import json
import struct
import zipfile

import numpy as np
import pytest

from support.arrays import entry, write_header, write_npy
from support.programs import capped
from support.torch_file import Opcodes, storage, view, write_zip

MIB = 1 << 20
ONE = np.ones(1, np.float32)
SCALAR = view(storage("0", ONE), 0, (), ())


def pickled(opcodes):
    return lambda path: write_zip(path, Opcodes(opcodes()), {"0": ONE}, zipfile.ZIP_DEFLATED)


def doubled(inner, times):
    """A pair of pairs, and so on: few bytes, and many paths."""
    return inner + b"2\x86" * times


def long_header(path):
    path.write_bytes(struct.pack("<Q", 100_000_001) + b'{"__metadata__":')
    return path


def long_index(path):
    path = path.with_name("model.safetensors.index.json")
    with path.open("wb") as file:
        file.write(b'{"weight_map": {"w": "a.safetensors"')
        file.truncate(100_000_001)
    return path


def npy_of_shape(shape):
    return lambda path: write_npy(path, f"{{'descr':'<f4','fortran_order':False,'shape':{shape}}}", version=2)


PAST_A_LIMIT = {
    "header": (long_header, "limit is 100000000"),
    "index": (long_index, "100000000 bytes"),
    "entry": (lambda path: write_header(path, {"w": entry("U8", [1] * MIB, 0, 1)}), "one JSON value"),
    "rank": (lambda path: write_header(path, {"w": entry("U8", [1] * 255, 0, 1)}, b"1"), "rank 255"),
    "name": (lambda path: write_header(path, {"w" * 16385: entry("U8", [1], 0, 1)}), "16384 bytes in a name"),
    "npy header": (npy_of_shape(" " * MIB + "()"), "1048576 bytes of header"),
    "npy rank": (npy_of_shape((1,) * 255), "rank 255"),
    "npy size": (npy_of_shape((1 << 30, 1 << 30)), "1 PiB"),
    "depth": (pickled(lambda: b"N" + b"\x85" * 100_000), "500 levels"),
    "memo": (pickled(lambda: b"Nr\0\0\0\7"), "numbers more values"),
    "integer": (pickled(lambda: b"\x8b\0\0\0\x40"), "bytes in an integer"),
    "line": (pickled(lambda: b"c" + b"a" * MIB), "bytes in a line"),
    "paths": (pickled(lambda: doubled(SCALAR, 200)), "components in all its names"),
    "steps": (pickled(lambda: doubled(b"(" + SCALAR + b"N" * MIB + b"l", 20)), "100000000 steps"),
    "view": (pickled(lambda: view(storage("0", ONE), 0, (1 << 20, 1 << 20), (0, 0))), "repeats"),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused(tmp_path, limit):
    write, words = PAST_A_LIMIT[limit]
    problem, = json.loads(capped("check", "--json", write(tmp_path / "m"), status=1).stdout)["problems"]
    assert str(tmp_path) in problem["message"] and words in problem["message"]


def test_shared_plain_values_are_not_multiplied(tmp_path):
    model = pickled(lambda: doubled(b"K\1", 200))(tmp_path / "m")
    assert len(capped("cat", model, "metadata.json").data) < 64 * MIB


def test_a_view_larger_than_memory_is_served(tmp_path):
    model = pickled(lambda: view(storage("0", ONE), 0, (1 << 16, 1 << 16), (0, 0)))(tmp_path / "m")
    assert str(16 << 30) in capped("cat", model, "shapes.tsv").stdout
    assert capped("cat", model, "problems.txt").stdout == ""
