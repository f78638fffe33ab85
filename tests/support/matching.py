"""Writes models for smtool match, and reads its answer."""
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import tflite
from .bundle import write_bundle
from .programs import Argument, smtool
from .tensor import bfloat16

Array = NDArray[Any]
Weights = Mapping[str, Array]
PASSING = ("exact", "rounded", "folded")
PRECISIONS = ("float32", "float16", "bfloat16", "int8", "uint8")


def write_npz(path: Path, weights: Weights) -> Path:
    np.savez(path, **weights)
    return path


def _quantized(name: str, array: Array, dtype: str) -> tflite.Table:
    """int8 has a scale for each index of the first axis, and uint8 one in all with a zero point."""
    if dtype == "int8":
        scales = np.abs(array).reshape(len(array), -1).max(1) / 127 + 1e-12
        stored = np.round(array / scales.reshape(-1, *[1] * (array.ndim - 1)))
        zero_points = [0] * len(array)
    else:
        low = min(array.min(), 0)
        scales = np.array([(max(array.max(), 0) - low) / 255 + 1e-12])
        zero_points = [round(-low / scales[0])]
        stored = np.clip(np.round(array / scales[0]) + zero_points[0], 0, 255)
    return tflite.tensor(name, dtype, array.shape, stored.astype(dtype).tobytes(),
                         quantization=tflite.channels(scales.tolist(), zero_points))


def _stored(name: str, array: Array, precision: str) -> tflite.Table:
    if "int" in precision and array.ndim > 1:
        return _quantized(name, array, precision)
    dtype = "float32" if "int" in precision else precision
    return tflite.tensor(name, dtype, array.shape, array.astype(dtype).tobytes())


def write_converted(folder: Path, weights: Weights, precision: str = "float32") -> Path:
    """A TFLite file; or a checkpoint for bfloat16, which TFLite's converter does not write."""
    if precision == "bfloat16":
        return write_bundle(folder / "b", {name: bfloat16(array) for name, array in weights.items()})
    path = folder / "b.tflite"
    path.write_bytes(tflite.model([_stored(name, array, precision) for name, array in weights.items()]))
    return path


def match(*arguments: Argument) -> dict[str, dict[str, Any]]:
    """The entry of each weight of A, once the exit status is seen to agree with them."""
    result = smtool("match", "--json", *arguments, status=None)
    assert result.status in (0, 1), result.stderr
    answer = json.loads(result.data)
    weights = {weight["a"]: weight for weight in answer["weights"]}
    passes = not failures(weights) and not answer["unexplained_in_b"]
    assert answer["matched"] == (result.status == 0) == passes
    assert all((weight["placement"] == "wrong") == (weight["verdict"] == "misplaced")
               for weight in weights.values())
    return weights


def failures(weights: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    return {name: weight["verdict"] for name, weight in weights.items() if weight["verdict"] not in PASSING}


def reasons(a: Argument, b: Argument) -> dict[str, str]:
    """Why each misplaced weight is."""
    return {name: weight["reason"] for name, weight in match(a, b).items() if weight["placement"] == "wrong"}
