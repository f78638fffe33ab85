"""smtool match: what converters merge, on their own output and on folds that are planted wrong."""
import json
import re
import zipfile
from collections import Counter

import numpy as np
import pytest

from support import keras
from support.drawn_layers import affine, factor_and_shift, norm, normal
from support.fixtures import FIXTURES
from support.matching import failures, match, write_converted, write_npz
from support.programs import smtool

CONVERSIONS = FIXTURES / "conversions"
PAIRS = [(f"{name}.keras", f"{name}-{precision}.tflite")
         for name in ("cnn", "chain", "kinds") for precision in ("float32", "int8")]
PAIRS.append(("speech.pt", "speech.onnx"))


@pytest.fixture
def random():
    return np.random.default_rng(1)


@pytest.fixture
def compare(tmp_path):
    def compare(a, *converted):
        b = {f"constant{n}": np.asarray(array) for n, array in enumerate(converted)}
        return failures(match(write_npz(tmp_path / "a.npz", a), write_converted(tmp_path, b)))
    return compare


def weights_of(model, folder):
    smtool("cp", model, "export/weights.npz", folder / "weights.npz")
    return dict(np.load(folder / "weights.npz"))


@pytest.mark.parametrize("a, b", PAIRS)
def test_the_stock_converters_pass(a, b):
    assert failures(match(CONVERSIONS / a, CONVERSIONS / b)) == {}


def test_the_converted_model_may_come_first():
    assert failures(match(CONVERSIONS / "cnn-int8.tflite", CONVERSIONS / "cnn.keras")) == {}


@pytest.mark.parametrize("a, b", [("cnn.keras", "cnn-int8.tflite"), ("speech.pt", "speech.onnx")])
def test_a_change_to_any_weight_is_seen_through_a_real_conversion(tmp_path, a, b):
    weights = weights_of(CONVERSIONS / a, tmp_path)
    for name, array in weights.items():
        changed = array.copy()
        changed.flat[array.size // 2] += 1
        failed = failures(match(write_npz(tmp_path / "a.npz", weights | {name: changed}), CONVERSIONS / b))
        assert failed.get(name) == "differs", (name, failed)


def test_a_recorded_epsilon_is_the_only_right_one(tmp_path):
    w = weights_of(CONVERSIONS / "cnn.keras", tmp_path)
    factor, shift = factor_and_shift(w)
    port = {name: array for name, array in w.items() if not name.startswith("norm")}
    port |= {"stem/kernel": w["stem/kernel"] * factor, "shift": shift}
    found = match(CONVERSIONS / "cnn.keras", write_npz(tmp_path / "b.npz", port))["stem/kernel"]
    assert found["verdict"] == "differs" and "epsilon 0.001, but A's is 0.0001" in found["reason"]


def test_a_recorded_activation_vouches_for_its_constants(tmp_path):
    w = weights_of(CONVERSIONS / "cnn.keras", tmp_path)
    port = write_npz(tmp_path / "b.npz",
                     w | {"head/kernel": w["head/kernel"] * 0.2, "head/bias": w["head/bias"] * 0.2 + 0.5})
    assert "head/kernel" in failures(match(CONVERSIONS / "cnn.keras", port))
    with zipfile.ZipFile(CONVERSIONS / "cnn.keras") as archive:
        archive.extractall(tmp_path / "model")
    config = json.loads((tmp_path / "model/config.json").read_text())
    config["config"]["layers"][-1]["config"]["activation"] = "hard_sigmoid"
    (tmp_path / "model/config.json").write_text(json.dumps(config))
    assert failures(match(tmp_path / "model", port)) == {}


def test_nameless_vectors_of_b_excuse_nothing(compare, random):
    kernel = normal(random, 6, 8)
    assert compare({"kernel": kernel}, kernel.T / 2, np.full(6, 2)) == {"kernel": "differs"}


def test_a_fold_along_the_inputs_of_a_square_kernel(compare, random):
    w = affine(random, 8, 8) | norm(random, 8)
    factor, shift = factor_and_shift(w)
    bias = w["bias"] * factor + shift
    assert compare(w, (w["kernel"] * factor).T, bias) == {}
    assert compare(w, w["kernel"].T * factor, bias)["kernel"] == "differs"


def test_a_normalization_that_is_folded_and_also_kept(compare, random):
    layer, statistics = affine(random, 6, 8), norm(random, 8)
    factor, shift = factor_and_shift(statistics)
    assert compare(layer | statistics, (layer["kernel"] * factor).T, layer["bias"] * factor + shift,
                   *statistics.values())["kernel"] == "suspect"


def test_a_bias_may_move_on_through_dense_layers_but_not_vanish(compare, random):
    layers = [affine(random, width, width + 2) for width in (4, 6, 8)]
    a = {f"dense{n}/{name}": array for n, layer in enumerate(layers) for name, array in layer.items()}
    kernels = [layer["kernel"].T for layer in layers]
    first, second, third = (layer["bias"] for layer in layers)
    assert compare(a, *kernels, third + kernels[2] @ (second + kernels[1] @ first)) == {}
    assert compare(a, *kernels, third + kernels[2] @ second) == {"dense0/bias": "missing"}


def test_without_a_config_only_a_layer_that_takes_images_may_be_rescaled(compare, random):
    first, later = normal(random, 3, 3, 3, 8), normal(random, 3, 3, 8, 12)
    assert compare({"kernel": first}, first / 255) == {}
    assert compare({"kernel": first}, first / 250) == compare({"kernel": later}, later / 255) == {
        "kernel": "differs"}


def test_only_a_hard_sigmoid_may_add_three(compare, random):
    w = affine(random, 6, 8)
    assert compare(w, w["kernel"].T, w["bias"] + 3, 1 / 6) == {}
    assert compare(w, w["kernel"].T, w["bias"] + 3) == {"bias": "differs"}
    assert compare(w, w["kernel"].T, w["bias"] + 2, 1 / 6) == {"bias": "differs"}


def test_only_a_bias_of_zeros_may_be_left_out(compare, random):
    w = affine(random, 6, 8)
    assert compare(w, w["kernel"].T) == {"bias": "missing"}
    assert compare(w | {"bias": np.zeros(8, np.float32)}, w["kernel"].T) == {}


def test_untrained_normalizations_may_stand_for_each_other(compare, random):
    untrained = {"gamma": 1, "beta": 0, "moving_mean": 0, "moving_variance": 1}
    a = {f"norm{n}/{name}": np.full(8, value, np.float32)
         for n in range(2) for name, value in untrained.items()}
    a["kernel"] = normal(random, 8, 8)
    assert compare(a, a["kernel"].T / np.float32(1.001)) == {}


def test_weight_normalization(compare, random):
    direction, length = normal(random, 8, 6, 3), 1 + normal(random, 8, 1, 1)
    a = {"conv.weight_v": direction, "conv.weight_g": length}
    unit = direction / np.sqrt((direction**2).sum((1, 2), keepdims=True))
    assert compare(a, unit * length) == {}
    assert set(compare(a, direction * length)) == set(a)


def test_a_counter_is_left_out_and_said_to_be():
    result = smtool("match", CONVERSIONS / "chain.keras", CONVERSIONS / "chain-float32.tflite")
    assert "left out 1 counter" in result.stderr and "count " not in result.stdout


def renamed(weights, name):
    return {key.replace("norm", name): array for key, array in weights.items()}


@pytest.mark.parametrize("before, after", [(0, 2), (2, 0), (1, 2), (2, 1), (2, 2)])
def test_two_normalizations_in_a_row(compare, random, before, after):
    layer = affine(random, 6, 8)
    norms = [norm(random, 6) for _ in range(before)] + [norm(random, 8) for _ in range(after)]
    kernel, bias = layer["kernel"], layer["bias"]
    for factor, shift in map(factor_and_shift, reversed(norms[:before])):
        kernel, bias = kernel * factor[:, None], bias + shift @ kernel
    for factor, shift in map(factor_and_shift, norms[before:]):
        kernel, bias = kernel * factor, bias * factor + shift
    a = layer | {key: array for n, w in enumerate(norms) for key, array in renamed(w, f"norm{n}").items()}
    assert compare(a, kernel.T, bias) == {}
    for name in ("norm0/beta", f"norm{len(norms) - 1}/moving_mean", "norm1/gamma"):
        assert name in compare(a | {name: a[name] + 0.01}, kernel.T, bias)


@pytest.mark.parametrize("epsilon, passes", [(3e-4, True), (2.5e-5, True), (5e-3, True), (0.1, False)])
def test_an_epsilon_that_is_not_recorded(compare, random, epsilon, passes):
    w = affine(random, 3, 3, 3, 8) | norm(random, 8)
    factor = w["norm/gamma"] / np.sqrt(w["norm/moving_variance"] + epsilon)
    bias = (w["bias"] - w["norm/moving_mean"]) * factor + w["norm/beta"]
    assert (compare(w, np.float32(w["kernel"] * factor), np.float32(bias)) == {}) == passes
    assert "kernel" in compare(w, np.float32(w["kernel"] * factor * 0.9999), np.float32(bias))


def test_zeros_that_a_converter_made_up_are_no_loss(tmp_path, random):
    kernel = normal(random, 3, 3, 4, 8)
    converted = write_converted(tmp_path, {"constant0": kernel, "constant1": np.zeros(8)})
    assert failures(match(converted, write_npz(tmp_path / "a.npz", {"kernel": kernel}))) == {}


@pytest.fixture
def compare_wired(tmp_path):
    """A is a Sequential of (class, settings, weights)."""
    def compare(layers, *converted):
        config = [keras.layer("InputLayer", "input", batch_shape=[None, 8])]
        arrays, seen = {}, Counter()
        for kind, settings, weights in layers:
            name = re.sub("(?<=.)(?=[A-Z])", "_", kind).lower() + (f"_{seen[kind]}" if seen[kind] else "")
            seen[kind] += 1
            config.append(keras.layer(kind, name, **settings))
            arrays |= {f"layers/{name}/vars/{n}": array for n, array in enumerate(weights.values())}
        a = keras.write_keras(tmp_path / "a.keras", keras.sequential(*config), arrays)
        b = write_converted(tmp_path, {f"constant{n}": array for n, array in enumerate(converted)})
        return failures(match(a, b))
    return compare


def dense(weights, activation="linear"):
    return "Dense", {"units": len(weights["bias"]), "activation": activation}, weights


def batch_norm(weights):
    return "BatchNormalization", {"epsilon": 1e-3}, weights


def folded(layer, statistics):
    factor, shift = factor_and_shift(statistics)
    return (layer["kernel"] * factor).T, layer["bias"] * factor + shift


def test_a_normalization_is_not_folded_across_an_activation(compare_wired, random):
    layer, statistics = affine(random, 6, 8), norm(random, 8)
    port = folded(layer, statistics)
    assert compare_wired([dense(layer), ("Dropout", {}, {}), batch_norm(statistics)], *port) == {}
    for layers in ([dense(layer, "relu")], [dense(layer), ("Activation", {"activation": "tanh"}, {})]):
        assert compare_wired([*layers, batch_norm(statistics)], *port)["dense/kernel"] == "differs"


def test_a_normalization_is_not_folded_into_another_layer(compare_wired, random):
    p, q, r, s = affine(random, 6, 8), norm(random, 8), affine(random, 8, 8), norm(random, 8)
    layers = [dense(p), batch_norm(q), dense(r), batch_norm(s)]
    assert compare_wired(layers, *folded(p, q), *folded(r, s)) == {}
    assert compare_wired(layers, *folded(p, s), *folded(r, q))["dense_1/kernel"] == "differs"


def test_a_rescaling_vouches_only_for_the_layer_that_it_feeds(compare_wired, random):
    p, q = affine(random, 6, 8), affine(random, 8, 4)
    layers = [("Rescaling", {"scale": 0.5, "offset": 0}, {}), dense(p, "relu"), dense(q)]
    assert compare_wired(layers, p["kernel"] / 2, p["bias"], *q.values()) == {}
    assert compare_wired(layers, *p.values(), q["kernel"] / 2, q["bias"]) == {"dense_1/kernel": "differs"}


def test_a_bias_is_not_moved_across_an_activation(compare_wired, random):
    p, q = affine(random, 6, 8), affine(random, 8, 4)
    port = p["kernel"], q["kernel"], q["bias"] + p["bias"] @ q["kernel"]
    assert compare_wired([dense(p), dense(q)], *port) == {}
    assert "dense/bias" in compare_wired([dense(p, "relu"), dense(q)], *port)


@pytest.mark.parametrize("scope, is_transposed", [
    ("block1", False), ("group1", False), ("setup", False), ("up1", True), ("decoder/Upsample", True)])
def test_only_a_whole_word_makes_a_convolution_transposed(random, compare, scope, is_transposed):
    weights = {"conv/weight": normal(random, 8, 8, 3, 3)} | norm(random, 8)
    factor, shift = factor_and_shift(weights)
    along_inputs = weights["conv/weight"] * factor[:, None, None]
    failed = compare({f"{scope}/{name}": array for name, array in weights.items()}, along_inputs, shift)
    assert (not failed) == is_transposed
