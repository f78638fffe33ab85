"""What a large Keras config or TensorFlow.js graph costs to hold."""
import json
import os

import pytest

from support.archives import write
from support.keras import layer, sequential, write_keras
from support.mount import mount

FEW, MANY = 1000, 11_000


def keras_object(module, class_name, **settings):
    return {"module": module, "class_name": class_name, "config": settings, "registered_name": None}


def write_dense_layers(folder, count):
    """With the settings that Keras 3 writes."""
    settings = {"trainable": True, "dtype": keras_object("keras", "DTypePolicy", name="float32"), "units": 1,
                "activation": "linear", "use_bias": False,
                "kernel_initializer": keras_object("keras.initializers", "GlorotUniform", seed=None),
                "bias_initializer": keras_object("keras.initializers", "Zeros"), "kernel_regularizer": None,
                "bias_regularizer": None, "kernel_constraint": None, "bias_constraint": None}
    layers = ({**layer("Dense", f"dense_{i}", **settings), "build_config": {"input_shape": [None, 1]}}
              for i in range(count))
    return write_keras(folder / f"{count}.keras", sequential(*layers), {})


def write_constants(folder, count):
    tensor = {"dtype": "DT_FLOAT", "tensorShape": {"dim": [{"size": "1"}, {"size": "1"}]}}
    attributes = {"value": {"tensor": tensor}, "dtype": {"type": "DT_FLOAT"}}
    nodes = [{"name": f"w{i}", "op": "Const", "attr": attributes} for i in range(count)]
    weights = [{"name": f"w{i}", "shape": [1, 1], "dtype": "float32"} for i in range(count)]
    model = {"modelTopology": {"node": nodes}, "weightsManifest": [{"paths": ["w.bin"], "weights": weights}]}
    write(folder / str(count) / "w.bin", bytes(4 * count))
    return write(folder / str(count) / "model.json", json.dumps(model).encode())


@pytest.mark.parametrize("write_model, table, most_bytes", [(write_dense_layers, "layers.tsv", 4000),
                                                            (write_constants, "shapes.tsv", 2500)])
def test_what_layers_have_in_common_is_held_once(tmp_path, write_model, table, most_bytes):
    """Without that, a layer takes about 7 kB and a constant 4.6 kB."""
    def peak(count):
        with mount(write_model(tmp_path, count)) as tree:
            assert len((tree / table).read_text().splitlines()) == count + 1
            return tree.peak_resident_bytes

    for_each = (peak(MANY) - peak(FEW)) / (MANY - FEW)
    # A sanitizer's own memory would swamp the figure.
    assert "SMFS_SANITIZER" in os.environ or for_each < most_bytes
