"""A tensor's `stats`, and stats.tsv."""
import decimal
import io
from decimal import Decimal

import numpy as np
import pytest

from support.bundle import Bundle, write_bundle
from support.fixtures import FIXTURES
from support.programs import smtool
from support.slices import grid
from support.tensor import Sparse, bfloat16, tensor
from support.v1 import write_v1
from support.view_readers import FIGURES, parse_stats, parse_stats_table

NOISE = np.random.default_rng(1).normal(size=10000)
HARD_CASES = {
    "ordinary": NOISE.astype(np.float32),
    "odd length": NOISE[:4099].astype(np.float32),
    "one element": np.float32(-2.5),
    "large mean": NOISE + 1e12,
    "large float32 mean": (NOISE + 1e6).astype(np.float32),
    "huge": NOISE * 1e300,
    "huge float32": (NOISE * 1e37).astype(np.float32),
    "huge of both signs": np.array([1e308, -1e308] + [0] * 6),
    "tiny": NOISE * 1e-300,
    "squares that underflow": NOISE * 1e-160,
    "subnormal float32": (NOISE * 1e-42).astype(np.float32),
    "outlier first": np.append(1e9, NOISE[1:]),
    "sorted": np.sort(NOISE),
    "float16": (NOISE * 1e4).astype(np.float16),
    "int8": np.arange(-128, 128, dtype=np.int8),
    "uint32": np.array([2 ** 32 - 1, 0] * 8, np.uint32),
    "int64": np.array([-2 ** 63, 2 ** 62, 0, 1] * 4, np.int64),
    "uint64": np.array([2 ** 64 - 1, 2 ** 63] * 8, np.uint64),
    "nan and inf among them": np.insert(NOISE, [0, 5, 5000, 10000], [np.nan, np.inf, -np.inf, np.nan]),
    "both zeros": np.array([0.0, -0.0, 1.0, 3.0] * 4),
}


def stats_of(folder, value):
    return parse_stats(smtool("cat", write_bundle(folder / "m", {"w": value}), "variables/w/stats").stdout)


def exact_figures(array):
    values = array.astype(np.float64).ravel()
    finite = [Decimal(value) for value in values[np.isfinite(values)].tolist()]
    figures = {"nan": np.isnan(values).sum(), "inf": np.isinf(values).sum(), "zeros": (values == 0).sum()}
    if not finite:
        return {**dict.fromkeys(FIGURES), **figures}
    with decimal.localcontext(prec=60):
        mean = sum(finite) / len(finite)
        figures.update(min=min(finite), max=max(finite), mean=mean,
                       std=(sum((value - mean) ** 2 for value in finite) / len(finite)).sqrt(),
                       l2=sum(value * value for value in finite).sqrt())
    return {name: float(value) for name, value in figures.items()}


@pytest.mark.parametrize("case", HARD_CASES)
def test_figures_agree_with_exact_arithmetic(tmp_path, case):
    actual, expected = stats_of(tmp_path, HARD_CASES[case]), exact_figures(HARD_CASES[case])
    assert list(actual) == FIGURES
    for name in ("nan", "inf", "zeros", "min", "max"):
        assert actual[name] == expected[name], name
    assert actual["mean"] == pytest.approx(expected["mean"], rel=1e-14, abs=1e-12 * expected["std"])
    assert actual["std"] == pytest.approx(expected["std"], rel=1e-8, abs=0)
    assert actual["l2"] == pytest.approx(expected["l2"], rel=1e-11, abs=0)


@pytest.mark.parametrize("value", [0.1, 1e300, 5e-324])
def test_a_constant_has_no_spread(tmp_path, value):
    figures = stats_of(tmp_path, np.full(10001, value))
    assert (figures["mean"], figures["std"]) == (value, 0)


@pytest.mark.parametrize("values, nan, inf", [([], 0, 0), ([np.nan] * 16, 16, 0), ([np.inf] * 16, 0, 16),
                                              ([np.nan, np.inf, -np.inf], 1, 2)])
def test_without_finite_values_only_the_counts_are_known(tmp_path, values, nan, inf):
    assert stats_of(tmp_path, np.array(values, np.float32)) == {
        **dict.fromkeys(FIGURES), "nan": nan, "inf": inf, "zeros": 0}


def test_bfloat16_counts_as_its_values(tmp_path):
    values = np.array([1.5, -2, 0, np.inf, np.nan, 2 ** 100, 3, 4], np.float32)
    assert stats_of(tmp_path, bfloat16(values)) == pytest.approx(exact_figures(values))


@pytest.mark.threads
def test_counts_pass_what_a_float32_can_count(tmp_path):
    count = 2 ** 25 + 3
    figures = stats_of(tmp_path, Sparse("float32", [count], {4 * (count - 1): np.float32(3).tobytes()}))
    assert (figures["zeros"], figures["max"]) == (count - 1, 3)
    assert (figures["mean"], figures["l2"]) == pytest.approx((3 / count, 3), rel=1e-12, abs=0)


@pytest.mark.threads
def test_every_digit_is_the_same_however_the_tensor_is_stored(tmp_path):
    values = np.random.default_rng(3).normal(5, 2, (700, 811)).astype(np.float32)
    models = [write_bundle(tmp_path / "whole", {"w": values}),
              write_bundle(tmp_path / "big-endian", {"w": values}, big_endian=True),
              write_v1(tmp_path / "v1", {"w": values}, boxes={"w": grid(values.shape, {0: [333]})})[0]]
    for number, cuts in enumerate([{0: [1, 350]}, {1: [7, 400]}, {0: [699], 1: [1]}]):
        bundle = Bundle(tmp_path / f"cut{number}", shards=2)
        bundle.add_sliced("w", values, grid(values.shape, cuts))
        models.append(bundle.write())
    texts = {smtool("cat", model, "variables/w/stats").stdout for model in models}
    assert len(texts) == 1
    assert parse_stats(texts.pop())["std"] == pytest.approx(values.std(dtype=np.float64), rel=1e-12)


def test_the_table_agrees_with_numpy_on_what_tensorflow_wrote():
    model = FIXTURES / "all-dtypes"
    table = parse_stats_table(smtool("cat", model, "stats.tsv").stdout)
    arrays = np.load(io.BytesIO(smtool("cat", model, "export/variables.npz").data))
    assert list(table) == sorted(path for path in arrays if arrays[path].dtype.kind in "fiu")
    for path, figures in table.items():
        assert figures == pytest.approx(exact_figures(arrays[path])), path
        assert figures == parse_stats(smtool("cat", model, f"variables/{path}/stats").stdout)


def test_only_floats_and_integers_have_stats(tmp_path):
    model = write_bundle(tmp_path / "m", {"b": [True], "c": [1j], "s": [b"x"], "q": tensor([1], "qint8")})
    assert list(parse_stats_table(smtool("cat", model, "stats.tsv").stdout)) == ["q"]
    listing = smtool("ls", "-R", model, "variables").stdout.split()
    assert [path for path in listing if path.endswith("stats")] == ["q/stats"]


def test_the_longest_numbers_keep_rows_at_one_width(tmp_path):
    model = write_bundle(tmp_path / "m", {"a": [-1.2345678901234567e-300], "b": [0], "c": [np.nan]})
    rows = smtool("cat", model, "stats.tsv").stdout.splitlines()[1:]
    assert len(rows) == 3 and len(set(map(len, rows))) == 1


def test_a_model_without_tensors_has_just_the_header(tmp_path):
    assert parse_stats_table(smtool("cat", write_bundle(tmp_path / "m", {}), "stats.tsv").stdout) == {}
