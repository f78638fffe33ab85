"""smtool match on drawn models: no clean port fails, and each planted mistake is named."""
import os

import numpy as np
import pytest

from support.drawn_layers import KINDS
from support.matching import PRECISIONS, failures, match, write_converted, write_npz

SEEDS = range(int(os.environ.get("SMFS_MATCH_SEEDS", 40)))


# Each returns the layer's converted tensors, and the weight to blame if only one is; or None if the
# layer has no room for that mistake.
def one_element(random, layer):
    name = random.choice(list(layer.weights))
    changed = layer.weights[name].copy()
    changed.flat[random.integers(changed.size)] += 2
    return layer.convert(layer.weights | {name: changed}), name


def swapped_axes(random, layer):
    kernel = layer.weights.get("kernel")
    if kernel is not None and kernel.ndim == 4 and kernel.shape[0] == kernel.shape[1] > 1:
        return layer.convert(layer.weights | {"kernel": kernel.swapaxes(0, 1)}), "kernel"
    if kernel is not None and kernel.ndim == 2 and kernel.shape[0] != kernel.shape[1]:
        return layer.convert(layer.weights | {"kernel": kernel.reshape(kernel.shape[::-1]).T}), "kernel"
    return None


def dropped_tensor(random, layer):
    converted = layer.convert(layer.weights)
    del converted[random.choice([n for n, array in enumerate(converted) if array.any()])]
    return converted, None


def wrong_scale(random, layer):
    converted = layer.convert(layer.weights)
    converted[0] = converted[0] * np.float32(random.choice([0.9, 1.1, 2, -1]))
    return converted, None


def wrong_fold(random, layer):
    if "norm/gamma" not in layer.weights:
        return None
    name, change = [("norm/moving_mean", np.zeros_like), ("norm/moving_mean", np.negative),
                    ("norm/beta", np.zeros_like), ("norm/gamma", np.ones_like),
                    ("norm/moving_variance", np.square)][random.integers(5)]
    return layer.convert(layer.weights | {name: change(layer.weights[name])}), name


def draw_layers(random):
    return [KINDS[kind](random) for kind in random.integers(len(KINDS), size=random.integers(2, 9))]


def match_port(folder, random, layers, converted):
    source = {f"layer{n}/{name}": array for n, layer in enumerate(layers)
              for name, array in layer.weights.items()}
    arrays = [array for arrays in converted for array in arrays]
    port = {f"constant{n}": array for n, array in zip(random.permutation(len(arrays)), arrays)}
    return failures(match(write_npz(folder / "a.npz", source),
                          write_converted(folder, port, random.choice(PRECISIONS))))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_clean_port_passes(tmp_path, seed):
    random = np.random.default_rng(seed)
    layers = draw_layers(random)
    assert match_port(tmp_path, random, layers, [layer.convert(layer.weights) for layer in layers]) == {}


@pytest.mark.parametrize("mistake", [one_element, swapped_axes, dropped_tensor, wrong_scale, wrong_fold])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_mistake_is_named_and_no_other_layer_is_blamed(tmp_path, seed, mistake):
    random = np.random.default_rng([seed, *mistake.__name__.encode()])
    planted = None
    while not planted:
        layers = draw_layers(random)
        victim = random.integers(len(layers))
        planted = mistake(random, layers[victim])
    converted = [layer.convert(layer.weights) for layer in layers]
    converted[victim], name = planted
    failed = match_port(tmp_path, random, layers, converted)
    assert {path.split("/")[0] for path in failed} == {f"layer{victim}"}, failed
    assert name is None or f"layer{victim}/{name}" in failed, failed
