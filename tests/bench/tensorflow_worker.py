"""Runs under TensorFlow's Python: reads [task, argument...] as JSON lines and prints each task's seconds."""
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf


def tensors(prefix: str) -> Iterator[Any]:
    reader = tf.train.load_checkpoint(prefix)
    return map(reader.get_tensor, sorted(reader.get_variable_to_shape_map()))


def get_tensors(prefix: str) -> None:
    for _ in tensors(prefix):
        pass


def compare(first: str, second: str) -> None:
    for a, b in zip(tensors(first), tensors(second)):
        np.array_equal(a, b)


def statistics(prefix: str) -> list[tuple[Any, ...]]:
    return [(np.isnan(a).sum(), np.isinf(a).sum(), a.size - np.count_nonzero(a),
             a.min(), a.max(), a.mean(), a.std(), np.linalg.norm(a)) for a in tensors(prefix)]


def savetxt(count: str) -> None:
    np.savetxt(os.devnull, np.random.default_rng(0).standard_normal(int(count), np.float32))


TASKS: dict[str, Callable[..., object]] = {
    "list_variables": tf.train.list_variables, "get_tensors": get_tensors, "compare": compare,
    "statistics": statistics, "savetxt": savetxt}

if __name__ == "__main__":
    for line in sys.stdin:
        task, *arguments = json.loads(line)
        start = time.perf_counter()
        TASKS[task](*arguments)
        print(time.perf_counter() - start, flush=True)
