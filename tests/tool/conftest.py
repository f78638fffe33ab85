"""Places for the commands that write, and small models for those that compare."""
import subprocess

import numpy as np
import pytest

from support import onnx
from support.arrays import write_safetensors
from support.drawn_layers import normal


@pytest.fixture
def draw():
    random = np.random.default_rng(1)
    return lambda *shape: normal(random, *shape)


@pytest.fixture
def write(tmp_path):
    """A state dict, or with nodes an ONNX graph."""
    def write(arrays, nodes=None):
        path = tmp_path / str(len(list(tmp_path.iterdir())))
        return onnx.write_network(path, nodes, **arrays) if nodes else write_safetensors(path, arrays)
    return write


@pytest.fixture
def dest(tmp_path):
    (tmp_path / "dest").mkdir()
    return tmp_path / "dest"


@pytest.fixture
def tiny_disk(dest):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tiny", dest]).returncode != 0:
        pytest.skip("mounting a tmpfs needs root")
    yield dest
    subprocess.run(["umount", dest], check=True)
