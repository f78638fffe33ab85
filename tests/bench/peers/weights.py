"""The values in every model, and the command line of the scripts that write them."""
import os
import sys
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from ..sizes import TUNED, Size, key

Weights = dict[str, NDArray[np.float32]]


def matrices(size: Size) -> Iterator[NDArray[np.float32]]:
    generator = np.random.default_rng(0)
    return (generator.standard_normal((size.rows, size.columns), np.float32) for _ in range(size.tensors))


def weights(size: Size) -> Weights:
    return {key(number): matrix for number, matrix in enumerate(matrices(size))}


def tuned_weights(size: Size) -> Weights:
    tuned = weights(size)
    tuned[key(TUNED)][5, 7] += 1
    return tuned


def main(*writers: Callable[[Size], None]) -> None:
    """Arguments: WRITER FOLDER TENSORS ROWS COLUMNS. A writer writes into the current directory."""
    name, folder, *size = sys.argv[1:]
    os.chdir(folder)
    {writer.__name__: writer for writer in writers}[name](Size(*map(int, size)))
