"""A mount with -o all follows every file of a model, whatever its name."""
import json
import os

import numpy as np
import pytest

from support import onnx
from support.archives import write
from support.keras import write_unzipped_keras
from support.mount import mount
from support.polling import eventually
from support.process_facts import held_files
from support.trainer import raw_path

OLD, NEW = np.float32([1, 2, 3]).tobytes(), np.float32([4, 5, 6]).tobytes()
PART = "parts/weights"
INDEXES = {
    "onnx": onnx.model([onnx.header("w", "float32", [3]) + onnx.external(location=PART)]),
    "tfjs": json.dumps([{"paths": [PART],
                         "weights": [{"name": "w", "shape": [3], "dtype": "float32"}]}]).encode(),
}
MODELS_TO_EVICT = 24


def shown(model):
    try:
        return raw_path(model, "w").read_bytes()
    except OSError:
        return None


@pytest.fixture(params=INDEXES)
def run(request, tmp_path):
    for number in range(MODELS_TO_EVICT):
        write(tmp_path / f"run/{number}/model", INDEXES[request.param])
        write(tmp_path / f"run/{number}" / PART, OLD)
    return tmp_path / "run"


@pytest.mark.parametrize("is_closed", [False, True])
def test_part_that_is_replaced(run, is_closed):
    with mount(run, options="all") as m:
        assert shown(m / "0/model") == OLD
        if is_closed:
            assert all(shown(m / f"{number}/model") == OLD for number in range(1, MODELS_TO_EVICT))
            assert eventually(lambda: not any(file.startswith("0/") for file in held_files(m.pid, run)))
        os.replace(write(run / "fresh", NEW), run / "0" / PART)
        assert eventually(lambda: shown(m / "0/model") == NEW)


def test_part_that_comes_late(run):
    (run / "0" / PART).unlink()
    with mount(run, options="all") as m:
        assert "is missing" in (m / "0/model/problems.txt").read_text()
        write(run / "0" / PART, NEW)
        assert eventually(lambda: shown(m / "0/model") == NEW)


def test_asset_added_to_an_unzipped_keras_model(tmp_path):
    (tmp_path / "run").mkdir()
    model = write_unzipped_keras(tmp_path / "run/1")
    with mount(tmp_path / "run", options="all") as m:
        assert os.listdir(m / "1/assets") == ["words.txt"]
        write(model / "assets/more.txt", b"three")
        assert eventually(lambda: os.listdir(m / "1/assets") == ["more.txt", "words.txt"])
