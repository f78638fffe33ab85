"""smtool diff: the figures of a tensor as a whole, and NaNs."""
import numpy as np
import pytest

from support.diffing import diff, write_pair
from support.programs import smtool

NAN, INF = np.nan, np.inf


def compare(folder, a, b, *flags):
    """The entry in JSON, and the line."""
    models = write_pair(folder, {"w": a}, {"w": b})
    entry, = diff(*flags, *models, status=1)["tensors"]
    return entry, smtool("diff", *flags, *models, status=1).stdout


@pytest.mark.threads
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32"])
@pytest.mark.parametrize("changed", [slice(None), slice(-1, None)], ids=["all", "last"])
def test_the_figures_are_those_of_numpy(tmp_path, dtype, changed):
    random = np.random.default_rng(4)
    a = (random.normal(size=300_003) * 100).astype(dtype)
    b = a.copy()
    b[changed] += (5 + random.normal(size=b[changed].size)).astype(dtype)
    entry, _ = compare(tmp_path, a, b)
    a, b = a.astype(float), b.astype(float)
    norm = np.linalg.norm
    assert entry["drift"] == pytest.approx(norm(b - a) / norm(a), rel=1e-12)
    assert entry["cosine"] == pytest.approx(a @ b / norm(a) / norm(b), rel=1e-12)
    assert (entry["differing"], entry["at"]) == ((a != b).sum(), [abs(a - b).argmax()])
    with np.errstate(divide="ignore", invalid="ignore"):
        assert entry["max_rel_at"] == [np.nanargmax(abs(a - b) / abs(b))]


@pytest.mark.parametrize("a, b, drift, cosine", [
    ([3.0, 4.0], [-3.0, -4.0], 2, -1), ([1.0, 0.0], [0.0, 1.0], 2 ** 0.5, 0), ([1.0], [0.0], 1, None),
    ([0.0], [1.0], None, None), (np.float32([3, 4] * 8), np.float32([4e30, 3e30] * 8), 1e30, 0.96),
    ([1e200, 0], [1e200, 1e200], 1, 0.5 ** 0.5), ([1j], [1 + 1j], 1, 0.5 ** 0.5),
    ([b"a"], [b"b"], None, None)])
def test_drift_and_cosine_at_the_edges(tmp_path, a, b, drift, cosine):
    entry, _ = compare(tmp_path, a, b)
    assert [entry["drift"], entry["cosine"]] == pytest.approx([drift, cosine])


def test_a_tolerance_does_not_change_the_drift(tmp_path):
    entry, line = compare(tmp_path, [3.0, 4.0], [6.0, 8.0], "--atol", "3.5")
    assert (entry["differing"], entry["drift"]) == (1, 1) and line.endswith("drift 1, cosine 1\n")


def test_a_nan_is_called_a_nan_and_left_out_of_the_drift(tmp_path):
    entry, line = compare(tmp_path, [2.0, 1, 1, NAN, INF, INF, NAN], [3.0, NAN, NAN, NAN, INF, -INF, 1])
    assert [entry[key] for key in ("differing", "new_nan", "new_inf", "drift")] == [5, 2, 1, 0.5]
    assert "2 new NaN, 1 new Inf, 1 no longer NaN or Inf, the first at [1]" in line and "max" not in line
