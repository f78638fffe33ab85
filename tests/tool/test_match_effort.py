"""smtool match says when a search stops early. Each pair of models wears out one step alone."""
import numpy as np
import pytest

from support.drawn_layers import norm, normal
from support.matching import write_converted, write_npz
from support.programs import smtool

STOPPED_EARLY = "too many ways to fold or cut"
MANY_LAYOUTS = (2,) * 6


@pytest.fixture
def random():
    return np.random.default_rng(1)


def norms(random, count, width):
    return {f"{n}/{name}": array for n in range(count) for name, array in norm(random, width).items()}


def drawn(random, count, *shape):
    return {f"w{n}": normal(random, *shape) for n in range(count)}


def nearly_ones():
    """Each looks like a matrix of ones until late in a comparison."""
    matrices = np.ones((64, 2, 128), np.float32)
    matrices[:, 1, 120] = np.arange(2, 66)
    return {f"c{n}": matrix for n, matrix in enumerate(matrices)}


def weight_norms(random):
    layer = {"weight_v": np.full((2, 128), 2, np.float32), "weight_g": np.full((1, 1), 16, np.float32)}
    return {f"{n}.{name}": array for n in range(100) for name, array in layer.items()}, nearly_ones()


def rare_folds(random):
    return {"kernel": normal(random, 8, 8)} | norms(random, 10, 8), drawn(random, 1, 8, 8)


def folds_of_b(random):
    return rare_folds(random)[::-1]


def cuts_of_b(random):
    return drawn(random, 1, 5), {f"{n}/bias": normal(random, 8) for n in range(1200)}


def gate_biases(random):
    biases = {f"{n}/bias": np.full((2, 128), -2, np.float32) for n in range(900)}
    return biases, nearly_ones() | {"sixth": np.array(1 / 6)}


def untrained_norms(random):
    return {f"{n}/moving_variance": np.ones(3, np.float32) for n in range(3300)}, drawn(random, 1, 5)


def mistaken_folds(random):
    return {"kernel": normal(random, *MANY_LAYOUTS)} | norms(random, 1, 2), drawn(random, 16, *MANY_LAYOUTS)


def mistaken_cuts(random):
    return drawn(random, 10, *MANY_LAYOUTS), drawn(random, 16, 2, *MANY_LAYOUTS)


@pytest.mark.parametrize("models, b_has_graph", [
    (weight_norms, False), (rare_folds, False), (folds_of_b, False), (cuts_of_b, False), (gate_biases, True),
    (untrained_norms, False), (mistaken_folds, False), (mistaken_cuts, False)])
def test_a_step_that_runs_out_of_effort_says_so(tmp_path, random, models, b_has_graph):
    a, b = models(random)
    port = write_converted(tmp_path, b) if b_has_graph else write_npz(tmp_path / "b.npz", b)
    assert STOPPED_EARLY in smtool("match", write_npz(tmp_path / "a.npz", a), port, status=1).stderr


@pytest.mark.parametrize("norm_count, stops_early", [(2, False), (10, True)])
def test_it_is_said_although_no_weight_is_missing(tmp_path, random, norm_count, stops_early):
    kernel = normal(random, 8, 8)
    b = {"kernel": kernel * 1.1} | norms(random, norm_count, 8)
    result = smtool("match", write_npz(tmp_path / "a.npz", {"w": kernel}), write_npz(tmp_path / "b.npz", b),
                    status=1)
    assert result.stdout.endswith(": 1 differs.\n")
    assert (STOPPED_EARLY in result.stderr) == stops_early


@pytest.mark.parametrize("copies, stops_early", [(2, False), (10, True)])
def test_a_pass_says_if_shared_counterparts_went_unchecked(tmp_path, random, copies, stops_early):
    shared = normal(random, *MANY_LAYOUTS)
    a = write_npz(tmp_path / "a.npz", {f"w{n}": shared for n in range(copies)})
    b = write_converted(tmp_path, {"shared": shared} | drawn(random, 16, *MANY_LAYOUTS))
    assert ("too many equal weights" in smtool("match", a, b).stderr) == stops_early
