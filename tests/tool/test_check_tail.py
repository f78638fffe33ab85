"""Files without checksums that were given their full size, and then only partly written."""
import os

import numpy as np
import pytest

from support import gguf
from support.arrays import write_safetensors
from support.findings import check, expect

VALUES = np.random.default_rng(1).normal(size=(64, 256)).astype(np.float32)
WRITERS = {
    "safetensors": lambda path: write_safetensors(path, {"a": VALUES, "b": VALUES}),
    "gguf": lambda path: gguf.write_gguf(path, {name: gguf.quantized(VALUES, gguf.Q8_0) for name in "ab"}),
    "batch.npy": lambda path: np.save(path, VALUES[None]),
    "npy": lambda path: np.save(path, VALUES)}


@pytest.mark.parametrize("ending", WRITERS)
@pytest.mark.parametrize("zeros", [5000, 30000])
def test_download_that_has_stopped(tmp_path, ending, zeros):
    path = tmp_path / f"model.{ending}"
    WRITERS[ending](path)
    assert check(path, status=0) == []
    size = path.stat().st_size
    os.truncate(path, size - zeros)
    os.truncate(path, size)
    expect(check(path, status=1), "error", "damaged", path, "bytes of zeros")


@pytest.mark.parametrize("matrix", [
    0 * VALUES,
    np.pad(VALUES, [(0, 32), (0, 0)]),
    np.pad(VALUES, [(0, 32), (0, 64)]),
    np.pad(np.tril(VALUES), [(0, 32), (0, 0)]),
    VALUES * (np.arange(256) < np.pad([90, 256, 30, 256, 100], (0, 59))[:, None]),
    (VALUES * (np.arange(64) < 20)[:, None]).reshape(8, 8, 256),
    np.eye(256, k=100, dtype=np.float32),
    np.where(VALUES > 3, VALUES, 0) * (np.arange(64) < 32)[:, None]])
def test_zeros_of_sound_weights(tmp_path, matrix):
    path = write_safetensors(tmp_path / "m.safetensors", {"a": VALUES, "b": matrix, "c": 0 * VALUES})
    assert check(path, status=0) == []
