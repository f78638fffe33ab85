"""The jobs as a user of TensorFlow, Keras, h5py and NumPy does them."""
import os
from collections.abc import Iterator
from typing import Any

import h5py
import keras
import numpy as np
import safetensors
import tensorflow as tf

from .worker import Answer, serve


def tensors(prefix: str) -> Iterator[tuple[str, Any]]:
    reader = tf.train.load_checkpoint(prefix)
    return ((name, reader.get_tensor(name)) for name in sorted(reader.get_variable_to_shape_map()))


def list_variables(prefix: str) -> Answer:
    variables = tf.train.list_variables(prefix)
    return lambda: dict(variables)


def get_tensors(prefix: str) -> None:
    for _ in tensors(prefix):
        pass


def compare(first: str, second: str) -> Answer:
    changed = [name for (name, a), (_, b) in zip(tensors(first), tensors(second)) if not np.array_equal(a, b)]
    return lambda: changed


def statistics(prefix: str) -> Answer:
    found = {name: (np.isnan(a).sum(), np.isinf(a).sum(), a.size - np.count_nonzero(a), a.min(), a.max(),
                    a.mean(), a.std(), np.linalg.norm(a)) for name, a in tensors(prefix)}
    return lambda: {name: [float(figure) for figure in figures] for name, figures in found.items()}


def savetxt(count: str) -> None:
    np.savetxt(os.devnull, np.random.default_rng(0).standard_normal(int(count), np.float32))


def keras_summary(path: str) -> Answer:
    model = keras.saving.load_model(path)
    model.summary(print_fn=lambda *_, **__: None)
    return lambda: {layer.name: layer.count_params() for layer in model.layers}


def list_datasets(path: str) -> Answer:
    shapes = {}

    def note(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset):
            shapes[name] = item.shape

    with h5py.File(path) as file:
        file.visititems(note)
    return lambda: shapes


def match_transposed(first: str, second: str, *pairs: str) -> Answer:
    """Each pair is A=B."""
    with safetensors.safe_open(first, "numpy") as a, safetensors.safe_open(second, "numpy") as b:
        equal = {x: y for x, y in (pair.split("=") for pair in pairs)
                 if np.array_equal(a.get_tensor(x).T, b.get_tensor(y))}
    return lambda: equal


def history(*prefixes: str) -> Answer:
    """Keeps the checkpoint before in memory, and so reads each only once."""
    before: dict[str, tuple[Any, float]] = {}
    not_finite, drifts = [], {}
    for prefix in prefixes:
        checkpoint = os.path.basename(prefix)
        for name, values in tensors(prefix):
            if not np.isfinite(values).all():
                not_finite.append([checkpoint, name])
            if name in before:
                drifts[checkpoint, name] = np.linalg.norm(values - before[name][0]) / before[name][1]
            before[name] = values, float(np.linalg.norm(values))
    largest = max((place for place in drifts if np.isfinite(drifts[place])), key=drifts.__getitem__)
    unchanged = sorted(before.keys() - {name for (_, name), drift in drifts.items() if drift})
    return lambda: [not_finite[0], largest, unchanged]


if __name__ == "__main__":
    serve(list_variables, get_tensors, compare, statistics, savetxt, keras_summary, list_datasets,
          match_transposed, history)
