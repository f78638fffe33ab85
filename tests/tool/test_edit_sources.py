"""smtool edit from the formats that are not TensorFlow's, into each that it writes."""
import numpy as np
import pytest

from support.editing import edit
from support.fixtures import FIXTURES
from support.programs import smtool
from support.tree_reading import cat, cat_array, parse_tsv

DESTINATIONS = ["ckpt", "a.safetensors", "a.npz"]


@pytest.mark.parametrize("name", DESTINATIONS)
@pytest.mark.parametrize("source", ["onnx/external.onnx", "tflite/sparse.tflite"])
def test_every_tensor_arrives(tmp_path, source, name):
    edit(FIXTURES / source, tmp_path / name)
    smtool("check", tmp_path / name)
    smtool("diff", "--match", "name", FIXTURES / source, tmp_path / name)


@pytest.mark.parametrize("name", DESTINATIONS)
@pytest.mark.parametrize("source", ["tflite/int8.tflite", "tfjs/manifest"])
def test_integers_are_never_parted_from_their_scales(tmp_path, source, name):
    model, copy = FIXTURES / source, tmp_path / name
    assert "--cast float32" in edit(model, copy, status=2).stderr
    edit(model, copy, "--cast", "float32")
    paths = [row["path"] for row in parse_tsv(cat(model, "quantization.tsv"))]
    assert paths
    for path in paths:
        assert np.array_equal(cat_array(copy, f"npy/{path}.npy"), cat_array(model, f"dequantized/{path}.npy"))


@pytest.mark.parametrize("first", DESTINATIONS[1:])
@pytest.mark.parametrize("second", DESTINATIONS)
def test_a_copy_of_a_copy_has_the_same_weights(tmp_path, first, second):
    edit(FIXTURES / "keras3-export", tmp_path / "1" / first, "--weights")
    edit(tmp_path / "1" / first, tmp_path / "2" / second)
    smtool("diff", "--weights", "--match", "name", FIXTURES / "keras3-export", tmp_path / "2" / second)
