"""text/PATH.txt: a line for each element."""
import io
import subprocess

import numpy as np
import pytest

from support.bundle import write_bundle
from support.dtypes import DTYPES
from support.fixtures import FIXTURES
from support.programs import smtool
from support.tensor import tensor, variant
from support.view_readers import parse_numbers

NUMERIC = [name for name, dtype in DTYPES.items() if dtype.storage != "O"]
NARROW_RANGES = {"bool": (0, 2), "int4": (-8, 8), "uint4": (0, 16), "int2": (-2, 2), "uint2": (0, 4)}


def text_of(folder, value):
    return smtool("cat", write_bundle(folder / "m", {"w": value}), "text/w.txt").stdout


def sample(dtype):
    """Every bit pattern of a narrow type, and random ones and the extremes of a wide one."""
    storage = np.dtype(DTYPES[dtype].storage)
    if dtype in NARROW_RANGES:
        return np.arange(*NARROW_RANGES[dtype])
    if storage.itemsize <= 2:
        return np.arange(256 ** storage.itemsize).astype(f"<u{storage.itemsize}").view(storage)
    noise = np.frombuffer(np.random.default_rng(1).bytes(20000 * storage.itemsize), storage)
    if storage.kind in "iu":
        return np.append(noise, np.array([np.iinfo(storage).min, np.iinfo(storage).max, 0], storage))
    limits = np.finfo(storage)
    extremes = [limits.min, limits.max, -limits.smallest_subnormal, -0.0, 0.0, np.inf, -np.inf, np.nan]
    pairs = np.array([(x, y) for x in extremes for y in extremes], limits.dtype)
    return np.append(noise, pairs.view(storage))


def assert_same_numbers(actual, expected):
    actual, expected = (array.ravel().view(array.real.dtype) for array in (actual, expected))
    np.testing.assert_array_equal(actual, expected)
    zeros = expected == 0
    np.testing.assert_array_equal(np.signbit(actual[zeros]), np.signbit(expected[zeros]))


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("dtype", NUMERIC)
def test_values_round_trip_in_lines_of_one_width(tmp_path, dtype):
    text = text_of(tmp_path, tensor(sample(dtype), dtype))
    expected = np.load(io.BytesIO(smtool("cat", tmp_path / "m", "npy/w.npy").data))
    assert len(set(map(len, text.splitlines(keepends=True)))) == 1
    assert_same_numbers(parse_numbers(text, expected.dtype), expected)


def test_floats_beside_powers_of_ten_are_rounded_as_printf_does(tmp_path):
    powers = np.array([f"1e{exponent}" for exponent in range(-44, 39)], np.float32)
    values = (powers.view(np.int32)[:, None] + np.arange(-3, 4, dtype=np.int32)).view(np.float32).ravel()
    assert text_of(tmp_path, values).split()[1::2] == [f"{value:.8e}" for value in values.tolist()]


@pytest.mark.parametrize("shape", [(1,), (10,), (11,), (1001,), (11, 101), (101, 1), (3, 10, 11), (2,) * 11,
                                   (1,) * 20 + (12,)], ids=str)
def test_indexes_are_row_major(tmp_path, shape):
    values = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    lines = text_of(tmp_path, values).splitlines()
    assert [line.split() for line in lines] == [
        [",".join(map(str, index)), str(value)] for index, value in np.ndenumerate(values)]
    assert len(set(map(len, lines))) == 1


def test_a_scalar_has_no_index(tmp_path):
    assert text_of(tmp_path, np.int64(-7)).lstrip() == "-7\n"
    assert text_of(tmp_path, b"one") == '"one"\n'


@pytest.mark.parametrize("dtype", ["float32", "string"])
@pytest.mark.parametrize("shape", [(0,), (3, 0), (0, 3)], ids=str)
def test_an_empty_tensor_has_no_lines(tmp_path, dtype, shape):
    assert text_of(tmp_path, tensor(np.zeros(shape), dtype)) == ""


def test_strings_are_quoted_and_escaped(tmp_path):
    shown = {b"": '""', b"two words": '"two words"', b'say "hi"': r'"say \"hi\""', b"a\\b": r'"a\\b"',
             b"\t\n": r'"\t\n"', b"\0\x1b\x7f": r'"\x00\x1b\x7f"', b"\xff\xc3": r'"\xff\xc3"',
             "né日本".encode(): '"né日本"'}
    lines = text_of(tmp_path, tensor(list(shown), "string")).splitlines()
    assert [line.split(maxsplit=1) for line in lines] == [
        [str(index), text] for index, text in enumerate(shown.values())]


@pytest.mark.parametrize("shift", range(4))
def test_a_long_string_keeps_its_characters_whole(tmp_path, shift):
    string = "x" * shift + "😀" * 5000
    assert text_of(tmp_path, string) == f'"{string}"\n'


def test_a_variant_has_no_text(tmp_path):
    model = write_bundle(tmp_path / "m", {"v": tensor([variant("T")], "variant"), "w": [1]})
    assert smtool("ls", model, "text").stdout == "w.txt\n"


def test_diff_shows_exactly_the_elements_that_changed(tmp_path):
    before = np.random.default_rng(2).normal(size=(30, 40)).astype(np.float32)
    after = before.copy()
    after[3, 17] = np.nextafter(after[3, 17], np.float32(9))
    after[29, 0] = np.nan
    (tmp_path / "a.txt").write_text(text_of(tmp_path, before))
    (tmp_path / "b.txt").write_text(text_of(tmp_path, after))
    output = subprocess.run(["diff", "a.txt", "b.txt"], cwd=tmp_path, capture_output=True, text=True).stdout
    assert [line.split()[1] for line in output.splitlines() if line.startswith(">")] == ["3,17", "29,0"]


def test_partitions_do_not_show(tmp_path):
    trees = []
    for name in ("sliced", "sliced-as-whole"):
        smtool("cp", FIXTURES / name, "text", tmp_path / name)
        trees.append({path.relative_to(tmp_path / name): path.read_bytes()
                      for path in (tmp_path / name).rglob("*.txt")})
    assert trees[0] and trees[0] == trees[1]
