"""smtool diff: when two elements are equal, and the figures for those that are not."""
import numpy as np
import pytest

from support.bundle import Bundle, write_bundle
from support.diffing import changes, diff, write_pair
from support.dtypes import DTYPES
from support.programs import smtool
from support.slices import grid
from support.tensor import bfloat16, tensor, variant

NAN, INF = np.nan, np.inf


def change_of(folder, a, b, *flags):
    entry, = diff(*flags, *write_pair(folder, {"w": a}, {"w": b}), status=1)["tensors"]
    return entry


def are_equal(folder, a, b, *flags):
    result = smtool("diff", *flags, *write_pair(folder, {"w": a}, {"w": b}), status=None)
    assert result.status in (0, 1), result.stderr
    assert bool(result.stdout) == bool(result.status)
    return result.status == 0


def test_figures_and_their_places(tmp_path):
    entry = change_of(tmp_path, [[1.0, 2, 3], [4, 110, 6]], [[1.0, 2, 1], [4, 100, 6]])
    assert {key: entry[key] for key in ("change", "differing", "max_abs", "at", "max_rel", "max_rel_at")} == {
        "change": "changed", "differing": 2, "max_abs": 10, "at": [1, 1], "max_rel": 2, "max_rel_at": [0, 2]}
    line = smtool("diff", tmp_path / "a", tmp_path / "b", status=1).stdout
    assert "2 of 6 differ, max abs 10 at [1,1], max rel 2 at [0,2]" in line


def test_a_scalar_differs_at_the_empty_index(tmp_path):
    assert change_of(tmp_path, 1.0, 2.0)["at"] == []


@pytest.mark.parametrize("dtype", [name for name, dtype in DTYPES.items() if dtype.storage != "O"])
def test_the_smallest_change_of_each_type_is_seen(tmp_path, dtype):
    entry = change_of(tmp_path, tensor([1, 0, 0], dtype), tensor([1, 0, 1], dtype))
    assert (entry["differing"], entry["at"]) == (1, [2])
    assert entry["max_abs"] > 0


@pytest.mark.parametrize("a, b, flags, equal", [
    (1.0, np.nextafter(1, 2), [], False),
    (0.0, -0.0, [], True),
    (0.0, 5e-324, [], False),
    (1.0, 1.5, ["--atol", "0.5"], True),
    (1.0, 1.5, ["--atol=0.4999"], False),
    # The relative tolerance is a share of the second model's element.
    (1.0, 2.0, ["--rtol", "0.5"], True),
    (2.0, 1.0, ["--rtol", "0.5"], False),
    (-1.0, -2.0, ["--rtol", "0.5"], True),
    (1e-30, 0.0, ["--rtol", "1e9"], False),
    (7.0, 4.0, ["--atol", "1", "--rtol", "0.5"], True),
    (7.5, 4.0, ["--atol", "1", "--rtol", "0.5"], False),
    (NAN, NAN, [], True),
    (NAN, -NAN, [], True),
    (NAN, 1.0, ["--atol", "1e300"], False),
    (1.0, NAN, ["--rtol", "1e300"], False),
    (INF, INF, ["--rtol", "0.1"], True),
    (INF, -INF, ["--rtol", "10"], False),
    (1.0, INF, ["--rtol", "10"], False),
    (10, 12, ["--atol", "2"], True),
    (10, 13, ["--atol", "2.9"], False),
    (99, 100, ["--rtol", "0.01"], True),
    (2 ** 63 - 1, 2 ** 63 - 2, [], False),
    (2 ** 63 - 1, 2 ** 63 - 2, ["--atol", "0.5"], False),
    (2 ** 63 - 1, 2 ** 63 - 2, ["--atol", "1"], True),
    (2 ** 53 + 1, 0, ["--atol", str(2 ** 53)], False),
    (np.uint64(2 ** 64 - 1), np.uint64(2 ** 64 - 2), [], False),
    (3 + 4j, 0j, ["--atol", "5"], True),
    (3 + 4j, 0j, ["--atol", "4.5"], False),
    (complex(NAN, 1), complex(NAN, 1), [], True),
])
def test_equality(tmp_path, a, b, flags, equal):
    assert are_equal(tmp_path, [a], [b], *flags) == equal


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "uint8", "uint64"])
def test_integer_distances_do_not_wrap(tmp_path, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    assert change_of(tmp_path, tensor([low], dtype), tensor([high], dtype))["max_abs"] == float(high - low)


def test_a_new_nan_outranks_any_finite_difference(tmp_path):
    entry = change_of(tmp_path, [1e300, 1.0, 1.0], [0.0, NAN, 2.0])
    assert (entry["differing"], entry["max_abs"], entry["at"]) == (3, None, [1])


def test_a_difference_from_zero_has_no_relative_size(tmp_path):
    entry = change_of(tmp_path, [1.0], [0.0])
    assert (entry["max_abs"], entry["max_rel"]) == (1, None)


def test_precisions_compare_only_with_a_tolerance(tmp_path):
    values = np.random.default_rng(1).normal(size=100001).astype(np.float32)
    for narrow in (bfloat16(values), values.astype(np.float16)):
        assert change_of(tmp_path, values, narrow)["change"] == "dtype"
        assert change_of(tmp_path, values, narrow, "--rtol", "1e-6")["change"] == "changed"
        assert are_equal(tmp_path, values, narrow, "--rtol", "0.01", "--atol", "1e-7")
        assert are_equal(tmp_path, narrow, values.astype(np.float64), "--rtol", "0.01", "--atol", "1e-7")


@pytest.mark.parametrize("a, b", [("int32", "float32"), ("int32", "int64"), ("float32", "complex64")])
def test_other_types_never_compare(tmp_path, a, b):
    assert change_of(tmp_path, tensor([0], a), tensor([0], b), "--atol", "1")["change"] == "dtype"


@pytest.mark.parametrize("flags", [[], ["--quick"], ["--match", "content"], ["--atol", "9"]], ids=str)
def test_strings_that_only_end_elsewhere_differ(tmp_path, flags):
    entry = change_of(tmp_path, [b"same", b"ab", b"c"], [b"same", b"a", b"bc"], *flags)
    assert (entry["change"], entry["differing"], entry["at"], entry["max_abs"]) == ("changed", 2, [1], None)


def test_long_strings_are_compared_to_their_end(tmp_path):
    assert are_equal(tmp_path, [b"x" * 70000], [b"x" * 70000])
    assert not are_equal(tmp_path, [b"x" * 70000 + b"a"], [b"x" * 70000 + b"b"])


def test_variants_are_compared_as_stored(tmp_path):
    first, second = (tensor([variant("T", b"same"), variant("T", state)], "variant")
                     for state in (b"1", b"2"))
    assert are_equal(tmp_path, first, first)
    assert change_of(tmp_path, first, second)["differing"] == 1


@pytest.mark.threads
def test_a_large_partitioned_tensor_gives_the_figures_of_numpy(tmp_path):
    random = np.random.default_rng(2)
    a = random.normal(size=(900, 1001)).astype(np.float32)
    b = a + (random.random(a.shape) < 0.01) * random.normal(0, 1e-3, a.shape).astype(np.float32)
    bundle = Bundle(tmp_path / "b", shards=3)
    bundle.add_sliced("w", b, grid(b.shape, {0: [100], 1: [3, 700]}))
    report = diff("--atol", "1e-4", write_bundle(tmp_path / "a", {"w": a}), bundle.write(), status=1)
    assert changes(report) == {"w": "changed"}
    entry = report["tensors"][0]
    distances = np.abs(a.astype(np.float64) - b)
    assert entry["differing"] == (distances > 1e-4).sum()
    assert entry["max_abs"] == distances.max() == distances[tuple(entry["at"])]
    assert entry["max_rel"] == (distances / np.abs(b))[distances > 1e-4].max()


@pytest.mark.parametrize("scale", [1, 1e-42, 1e38])
@pytest.mark.parametrize("noise", [1e-6, 1])
def test_floats_that_all_moved_give_the_figures_of_numpy(tmp_path, scale, noise):
    random = np.random.default_rng(5)
    a = random.uniform(1, 3, 60_000) * random.choice([-scale, scale], 60_000)
    b = np.float32(a * (1 - noise * random.integers(0, 2, a.size) * random.uniform(1.5, 2, a.size)))
    a = np.float32(a)
    a[0] = np.nextafter(b[0], np.float32(0))  # so that subnormal numbers differ too
    distance = np.abs(a.astype(float) - b)
    relative = distance / np.abs(b)
    entry = change_of(tmp_path, a, b)
    assert [entry[key] for key in ("differing", "max_abs", "at", "max_rel", "max_rel_at")] == [
        (a != b).sum(), distance.max(), [distance.argmax()], relative.max(), [relative.argmax()]]
