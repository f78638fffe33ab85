"""Random networks as PyTorch keeps them, and the same as a Keras file and as an ONNX graph."""
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from . import keras, onnx
from .arrays import write_safetensors
from .drawn_layers import Random, normal
from .matching import Array

SIDE = 3  # of an image
EPSILON = 1e-3
GATES = {"LSTM": 4, "GRU": 3}


@dataclass
class Module:
    kind: str  # as Keras calls it
    weights: dict[str, Array] = field(default_factory=dict)
    epsilon: float = EPSILON


def convolution(random: Random, inputs: int, outputs: int) -> Module:
    return Module("Conv2D", {"weight": normal(random, outputs, inputs, 3, 3)})


def dense(random: Random, inputs: int, outputs: int) -> Module:
    return Module("Dense", {"weight": normal(random, outputs, inputs), "bias": normal(random, outputs)})


def batch_norm(random: Random, width: int) -> Module:
    scale, variance = random.uniform(0.5, 2, (2, width)).astype(np.float32)
    return Module("BatchNormalization", {"weight": scale, "bias": normal(random, width),
                                         "running_mean": normal(random, width), "running_var": variance})


def recurrent(random: Random, kind: str, inputs: int, units: int) -> Module:
    """In both directions. An LSTM has one bias, as in Keras."""
    size = GATES[kind] * units
    return Module(kind, {f"{name}_l0{suffix}": array for suffix in ("", "_reverse") for name, array in [
        ("weight_ih", normal(random, size, inputs)), ("weight_hh", normal(random, size, units)),
        ("bias_ih", normal(random, size)), ("bias_hh", normal(random, size) * (kind == "GRU"))]})


def draw_network(random: Random) -> list[Module]:
    channels, width = (int(size) for size in random.choice([4, 6, 8, 10], 2, replace=False))
    if random.random() < 0.5:
        modules = [convolution(random, 3, channels)]
        for _ in range(random.integers(1, 3)):
            modules += [batch_norm(random, channels), Module("ReLU"), convolution(random, channels, channels)]
        modules += [Module("Flatten"), dense(random, SIDE * SIDE * channels, width)]
    else:
        modules = [recurrent(random, random.choice(list(GATES)), 3, channels),
                   dense(random, 2 * channels, width)]
    for _ in range(random.integers(2, 4)):
        modules += [Module("ReLU"), dense(random, width, width)]
    return modules


def write_state_dict(path: Path, modules: list[Module], prefix: str = "") -> Path:
    return write_safetensors(path, {f"{prefix}{number}.{name}": array for number, module in enumerate(modules)
                                    for name, array in module.weights.items()})


def in_order(array: Array, gates: list[int]) -> Array:
    return np.concatenate([np.split(array, len(gates))[gate] for gate in gates])


def _keras_cell(module: Module, suffix: str) -> list[Array]:
    gates = [1, 0, 2] if module.kind == "GRU" else [0, 1, 2, 3]
    kernel, recurrent_kernel, *biases = (in_order(module.weights[f"{name}_l0{suffix}"], gates)
                                         for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh"))
    return [kernel.T, recurrent_kernel.T, np.stack(biases) if module.kind == "GRU" else biases[0] + biases[1]]


def _keras_layer(module: Module, follows_flatten: bool) -> tuple[str, dict[str, Any], dict[str, list[Array]]]:
    """Its class, its settings, and its arrays by the group that they are saved in."""
    arrays = list(module.weights.values())
    if module.kind in GATES:
        units = module.weights["weight_hh_l0"].shape[1]
        cells = {key: keras.layer(module.kind, f"{way}_rnn", units=units, use_bias=True)
                 for key, way in (("layer", "forward"), ("backward_layer", "backward"))}
        return "Bidirectional", cells, {"forward_layer/cell/": _keras_cell(module, ""),
                                        "backward_layer/cell/": _keras_cell(module, "_reverse")}
    settings: dict[str, Any] = {"epsilon": module.epsilon} if module.kind == "BatchNormalization" else {}
    if module.kind == "Conv2D":
        settings = {"filters": len(arrays[0]), "kernel_size": [3, 3], "strides": [1, 1], "padding": "same",
                    "dilation_rate": [1, 1], "data_format": "channels_last", "use_bias": len(arrays) == 2}
        arrays[0] = arrays[0].transpose(2, 3, 1, 0)
    elif module.kind == "Dense":
        settings = {"units": len(arrays[0])}
        rows = arrays[0].reshape(len(arrays[0]), -1, SIDE * SIDE if follows_flatten else 1)
        arrays[0] = rows.transpose(2, 1, 0).reshape(-1, len(rows))
    return module.kind, settings, {"": arrays}


def write_keras(path: Path, modules: list[Module]) -> Path:
    shape = [None, SIDE, 3] if modules[0].kind in GATES else [None, SIDE, SIDE, 3]
    layers = [keras.layer("InputLayer", "input", batch_shape=shape)]
    saved: dict[str, Array | None] = {}
    seen: Counter[str] = Counter()
    for before, module in zip([Module("Input"), *modules], modules):
        kind, settings, groups = _keras_layer(module, before.kind == "Flatten")
        name = re.sub("(?<=[a-z])(?=[A-Z])", "_", kind).lower() + (f"_{seen[kind]}" if seen[kind] else "")
        seen[kind] += 1
        layers.append(keras.layer(kind, name, **settings))
        saved |= {f"layers/{name}/{group}vars/{number}": array for group, arrays in groups.items()
                  for number, array in enumerate(arrays)}
        if kind == "Bidirectional":
            saved |= {f"layers/{name}/{group}vars": None
                      for group in ("", "forward_layer/", "backward_layer/")}
    return keras.write_keras(path, keras.sequential(*layers), saved)


def _onnx_cell(module: Module) -> list[Array]:
    gates = [1, 0, 2] if module.kind == "GRU" else [0, 3, 1, 2]
    kernel, recurrent_kernel, *biases = (
        np.stack([in_order(module.weights[f"{name}_l0{suffix}"], gates) for suffix in ("", "_reverse")])
        for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh"))
    return [kernel, recurrent_kernel, np.concatenate(biases, axis=1)]


def write_onnx(path: Path, modules: list[Module]) -> Path:
    """Nothing in it has a name that tells anything."""
    nodes = []
    constants: dict[str, Array] = {}
    values = ["x", *(f"value{number}" for number in range(1, len(modules))), "y"]
    for module, given, result in zip(modules, values, values[1:]):
        ops: dict[str, tuple[str, dict[str, Any]]] = {
            "Conv2D": ("Conv", {}), "Dense": ("Gemm", {"transB": 1}), "ReLU": ("Relu", {}),
            "BatchNormalization": (module.kind, {"epsilon": module.epsilon}), "Flatten": (module.kind, {})}
        ops["GRU"] = ("GRU", {"direction": "bidirectional", "linear_before_reset": 1})
        op, attributes = ops.get(module.kind, (module.kind, {"direction": "bidirectional"}))
        arrays = _onnx_cell(module) if module.kind in GATES else list(module.weights.values())
        own = {f"constant{len(constants) + number}": array for number, array in enumerate(arrays)}
        constants |= own
        nodes.append(onnx.node(op, [given, *own], result, **attributes))
    return onnx.write_network(path, nodes, b"", **constants)
