"""smtool check: the warning for weights that hold NaN or Inf."""
import numpy as np
import pytest

from support.bundle import Bundle, write_bundle
from support.findings import check, codes, expect
from support.graph import const, graph_def
from support.slices import grid
from support.tensor import bfloat16, tensor

NAN, INF = np.nan, np.inf


@pytest.mark.parametrize("size", [3, 4096, 300_001])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64", "complex128", "bfloat16"])
def test_each_is_counted_and_the_largest_numbers_are_not(tmp_path, dtype, size):
    stored = np.float32 if dtype == "bfloat16" else dtype
    sound = np.full(size, np.finfo(stored).min, stored)
    spoiled = sound.copy()
    spoiled[[0, size // 2, -1]] = -INF, NAN, NAN
    convert = bfloat16 if dtype == "bfloat16" else tensor
    finding, = check(write_bundle(tmp_path / "m", {"sound": convert(sound), "w": convert(spoiled)}), status=0)
    expect([finding], "warning", "not_finite", "2 NaN and 1 Inf")
    assert finding["tensor"] == "w"


def test_small_floats_have_their_own_nans(tmp_path):
    model = write_bundle(tmp_path / "m", {"large": tensor([0x7E] * 8, "float8_e4m3fn"),
                                          "nan": tensor([0x7F] * 8, "float8_e4m3fn")})
    assert [finding["tensor"] for finding in check(model, status=0)] == ["nan"]


def test_only_weights_count(tmp_path):
    assert check(write_bundle(tmp_path / "m", {"w": [1.0], "w/Adam": [NAN], "bits": [-1]}), status=0) == []


def test_a_partitioned_weight_is_one_warning(tmp_path):
    bundle = Bundle(tmp_path / "m")
    bundle.add_sliced("w", np.full((4, 4), NAN), grid((4, 4), {1: [2]}))
    expect(check(bundle.write(), status=0), "warning", "not_finite", "16 NaN")


def test_damage_is_not_taken_for_a_nan(tmp_path):
    bundle = Bundle(tmp_path / "m")
    entry = bundle.add("w", np.full(100_000, NAN, np.float32))
    bundle.write()
    bundle.corrupt(entry, -4)
    assert codes(check(tmp_path / "m", status=1)) == {"checksum"}


def test_a_filled_constant_is_counted_without_being_read_and_a_scalar_is_an_operand(tmp_path):
    (tmp_path / "g.pb").write_bytes(graph_def([
        const("w", np.float32([1, NAN]), "packed", shape=[1 << 38]), const("mask", np.float32(-INF))]))
    finding, = check(tmp_path / "g.pb", status=0)
    expect([finding], "warning", "not_finite", f"{(1 << 38) - 1} NaN")
