"""Random layers in Keras's layouts, each with one of the ways in which converters lay it out."""
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .matching import Array, Weights

Random = np.random.Generator
EPSILON = np.float32(1e-3)


@dataclass
class Layer:
    weights: dict[str, Array]
    convert: Callable[[Weights], list[Array]]


def normal(random: Random, *shape: int) -> Array:
    return random.standard_normal(shape, np.float32) / 4


def widths(random: Random, count: int) -> list[int]:
    """Few enough that layers share them, and never the same twice."""
    return [int(width) for width in random.choice([8, 12, 16, 24], count, replace=False)]


def affine(random: Random, *shape: int) -> dict[str, Array]:
    return {"kernel": normal(random, *shape), "bias": normal(random, shape[-1])}


def norm(random: Random, width: int) -> dict[str, Array]:
    return {"norm/gamma": random.uniform(0.5, 1.5, width).astype(np.float32),
            "norm/beta": normal(random, width), "norm/moving_mean": normal(random, width),
            "norm/moving_variance": random.uniform(0.3, 3, width).astype(np.float32)}


def factor_and_shift(w: Weights) -> tuple[Array, Array]:
    factor = w["norm/gamma"] / np.sqrt(w["norm/moving_variance"] + EPSILON)
    return factor, w["norm/beta"] - w["norm/moving_mean"] * factor


def window(random: Random) -> tuple[int, int]:
    return [(3, 3), (1, 1), (5, 5), (1, 3), (2, 2)][random.integers(5)]


def convolution_axes(random: Random) -> tuple[int, ...]:
    return [(3, 0, 1, 2), (3, 2, 0, 1)][random.integers(2)]


def dense(random: Random) -> Layer:
    inputs, outputs = widths(random, 2)
    return Layer(affine(random, inputs, inputs if random.random() < 0.3 else outputs),
                 lambda w: [w["kernel"].T, w["bias"]])


def embedding(random: Random) -> Layer:
    return Layer({"embeddings": normal(random, 50, *widths(random, 1))}, lambda w: [w["embeddings"]])


def convolution(random: Random) -> Layer:
    axes = convolution_axes(random)
    return Layer(affine(random, *window(random), *widths(random, 2)),
                 lambda w: [w["kernel"].transpose(axes), w["bias"]])


def convolution_then_norm(random: Random) -> Layer:
    inputs, outputs = widths(random, 2)
    axes = convolution_axes(random)
    weights = affine(random, *window(random), inputs, outputs) | norm(random, outputs)
    if random.random() < 0.5:
        del weights["bias"]

    def convert(w: Weights) -> list[Array]:
        factor, shift = factor_and_shift(w)
        return [(w["kernel"] * factor).transpose(axes), w.get("bias", 0) * factor + shift]

    return Layer(weights, convert)


def depthwise_then_norm(random: Random) -> Layer:
    channels, multiplier = widths(random, 1)[0], int(random.integers(1, 3))
    axes = [(2, 0, 1, 3), (3, 2, 0, 1)][random.integers(2)]

    def convert(w: Weights) -> list[Array]:
        factor, shift = factor_and_shift(w)
        return [(w["kernel"].reshape(3, 3, 1, -1) * factor).transpose(axes), shift]

    return Layer({"kernel": normal(random, 3, 3, channels, multiplier)} | norm(random, channels * multiplier),
                 convert)


def norm_then_dense(random: Random) -> Layer:
    inputs, outputs = widths(random, 2)

    def convert(w: Weights) -> list[Array]:
        factor, shift = factor_and_shift(w)
        return [w["kernel"].T * factor, w["bias"] + shift @ w["kernel"]]

    return Layer(affine(random, inputs, outputs) | norm(random, inputs), convert)


def lone_norm(random: Random) -> Layer:
    is_kept = random.random() < 0.5
    return Layer(norm(random, *widths(random, 1)),
                 lambda w: list(w.values() if is_kept else factor_and_shift(w)))


def lstm(random: Random) -> Layer:
    inputs, units = widths(random, 2)
    style = random.integers(3)

    def convert(w: Weights) -> list[Array]:
        gates = [np.split(w[name].T, 4) for name in ("kernel", "recurrent_kernel", "bias")]
        if style == 0:  # PyTorch
            return [*map(np.concatenate, gates), np.zeros(4 * units, np.float32)]
        if style == 1:  # TFLite
            return [gate for parts in gates for gate in parts]
        kernel, recurrent, bias = (np.concatenate([i, o, f, c]) for i, f, c, o in gates)
        return [kernel[None], recurrent[None], np.concatenate([bias, np.zeros_like(bias)])[None]]

    return Layer(affine(random, inputs, 4 * units) | {"recurrent_kernel": normal(random, units, 4 * units)},
                 convert)


def attention(random: Random) -> Layer:
    width = widths(random, 1)[0]
    is_fused = random.random() < 0.5
    names = ("query", "key", "value")

    def convert(w: Weights) -> list[Array]:
        kernels = [w[f"{name}/kernel"].reshape(width, -1).T for name in names]
        biases = [w[f"{name}/bias"].ravel() for name in names]
        return [np.concatenate(kernels), np.concatenate(biases)] if is_fused else kernels + biases

    return Layer({f"{name}/kernel": normal(random, width, 4, 7) for name in names} |
                 {f"{name}/bias": normal(random, 4, 7) for name in names}, convert)


KINDS = (dense, embedding, convolution, convolution_then_norm, depthwise_then_norm, norm_then_dense,
         lone_norm, lstm, attention)
