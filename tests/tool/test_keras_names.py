"""Names and layers, against what Keras 3 and tf-keras call every built-in layer that has weights."""
import json
import re

import h5py
import numpy as np
import pytest

from support.fixtures import digest
from support.keras import exported, hdf5_of, layer, rows_of, sequential, unpack_layers, write_keras
from support.programs import smtool
from support.saved_model import meta_graph, write_saved_model

WHOLE = [f"keras{major}-{model}/{form}" for major in (2, 3) for model in ("every", "nested")
         for form in ("model.keras", "model.h5")] + ["keras3-quantized/model.keras"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return unpack_layers(tmp_path_factory.mktemp("keras"))


def truth_of(model):
    return json.loads((model.parent / "truth.json").read_text())


def named_weights(model):
    """Each name, with the layers and the variables that have that value in Keras."""
    known = truth_of(model)["weights"]
    found = {name: digest(data) for name, data in exported(model, "weights").items() if "lora_" not in name}
    assert set(found.values()) == set(known)
    return {name: known[value] for name, value in found.items()}


def is_right(name, owner, variable):
    """Keras puts the scopes of its models before a variable's name, and not always its wrapper's."""
    within = name.removeprefix(owner + "/")
    after_owner = re.sub(rf"^(.*/)??{re.escape(owner.split('/')[-1])}/", "", variable.removesuffix(":0"))
    return name.startswith(owner + "/") and within == after_owner


@pytest.mark.parametrize("model", WHOLE)
def test_every_built_in_weight_has_the_name_that_keras_gives(made, model):
    wrong = {name: owners for name, owners in named_weights(made / model).items()
             if not any(is_right(name, *owner) for owner in owners)}
    assert set(wrong) == ({"custom/0", "custom_attention/0"}
                          if model.endswith("every/model.keras") else set())


@pytest.mark.parametrize("model", ["keras3-every/model.weights.h5", "keras3-nested/model.weights.h5",
                                   "keras3-quantized/model.weights.h5", "keras3-subclassed/model.keras"])
def test_without_a_config_a_weight_has_its_name_or_its_number(made, model):
    weights = named_weights(made / model)
    numbered = {name for name in weights if name.split("/")[-1].isdigit()}
    for name, owners in weights.items():
        if name in numbered:
            assert any(name.startswith(owner + "/") for owner, _ in owners)
        else:
            assert any(is_right(name, *owner) for owner in owners), name
    assert len(numbered) <= len(weights) / 2


@pytest.mark.parametrize("model", ["keras2-every/model.weights.h5", "keras2-subclassed/model.keras"])
def test_without_the_names_of_layers_no_weight_is_misnamed(made, model):
    for name, owners in named_weights(made / model).items():
        leaf = name.split("/")[-1]
        assert leaf.isdigit() or any(variable.endswith(f"/{leaf}:0") for _, variable in owners), name


@pytest.mark.parametrize("model", [*WHOLE, "keras2-nested/saved", "keras2-subclassed/saved"])
def test_the_layers_are_those_of_keras(made, model):
    rows = [[row["name"], row["class"].replace("GroupQuery", "GroupedQuery"), int(row["parameters"])]
            for row in rows_of(made / model, "layers.tsv") if row["class"] != "InputLayer"]
    if model == "keras3-every/model.h5":
        rows[rows.index(["dense_3", "Dense", 16])][2] -= 6  # only this form keeps LoRA's matrices apart
    assert rows == truth_of(made / model)["layers"]


@pytest.mark.parametrize("model",
                         ["keras3-nested/model.keras", "keras2-nested/model.h5", "keras2-nested/saved"])
def test_inputs_lead_through_nested_models_and_frozen_layers_show(made, model):
    rows = {row["name"]: row for row in rows_of(made / model, "layers.tsv")}
    assert rows["join"]["inputs"] == "tower/d1,side/norm"
    assert rows["tower/d11"]["inputs"] == "tower/deep/dense"
    assert rows["x"]["output_shape"] == "[-1,4]"
    assert {name for name, row in rows.items() if row["trainable"] == "no" and row["class"] == "Dense"} == {
        "tower/deep/dense", "tower/deep/dense_1"}
    assert json.loads(smtool("cat", made / model, "layers/tower/deep/dense/config.json").stdout)["units"] == 4
    training = json.loads(smtool("cat", made / model, "training.json").stdout)
    assert (training["optimizer"], training["loss"]) == ("Adam", "mse")
    assert training["learning_rate"]["config"]["decay_rate"] == 0.9


def test_the_summary_counts_a_shared_layer_once(made):
    summary = smtool("info", made / "keras3-nested/model.keras").stdout
    assert re.search(r"memory \(LSTM\) +\[-1,2\] +56  repeat\n", summary)
    assert "375 parameters, 40 of them in frozen layers" in summary
    assert "a whole model" in summary
    assert "only weights" in smtool("info", made / "keras3-nested/model.weights.h5").stdout


@pytest.mark.parametrize("major", (2, 3))
def test_optimizer_state_is_no_weight(made, major):
    for form in ("model.keras", "model.h5"):
        rows = rows_of(made / f"keras{major}-nested" / form, "shapes.tsv")
        optimizer = {row["path"] for row in rows if row["path"].startswith("optimizer")}
        assert {row["path"] for row in rows if row["role"] == "optimizer"} == optimizer
        assert optimizer or (major, form) == (3, "model.h5")


@pytest.mark.parametrize("a, b", [("keras2-every/model.keras", "keras2-every/model.h5"),
                                  ("keras3-every/model.keras", "keras3-every/model.h5")])
def test_diff_pairs_the_forms_of_a_model_by_name(made, a, b):
    said = smtool("diff", "--weights", "--match", "name", made / a, made / b, status=1).stdout
    unpaired = [line for line in said.splitlines()[:-1] if "/" in line]
    assert unpaired and all("custom" in line or "lora_" in line for line in unpaired), said


def keras_and_export(folder, in_keras, in_export):
    """Each weight is a kernel, given by the name of its layer."""
    with h5py.File(folder / "m.h5", "w") as file:
        for name, value in in_keras.items():
            file[f"{name}/{name}/kernel"] = np.float32([value])
            file[name].attrs["weight_names"] = [f"{name}/kernel"]
    variables = {f"{name}/kernel": np.float32([value]) for name, value in in_export.items()}
    return folder / "m.h5", write_saved_model(folder / "export", meta_graph(), variables=variables)


@pytest.mark.parametrize("in_keras, in_export, expected", [
    ({"base/conv": 1, "head": 2}, {"conv": 1, "head": 2}, []),
    ({"base/conv": 1, "mlp/a": 2, "head": 3}, {"conv": 1, "top/mlp/a": 2, "top/head": 3}, []),
    ({"base/conv": 1, "base/x.conv": 2, "head": 3}, {"conv": 1, "x.conv": 2, "head": 3}, []),
    ({"base/conv": 1, "head": 2}, {"conv": 5, "head": 2}, ["changed"]),
    ({"base/deconv": 1, "head": 2}, {"conv": 1, "head": 2}, ["added", "removed"]),
    ({"a/conv": 1, "head": 2}, {"b/conv": 1, "head": 2}, ["added", "removed"]),
    ({"a/conv": 1, "b/conv": 1, "head": 2}, {"conv": 1, "head": 2}, ["added", "removed", "removed"]),
    ({"a/conv": 1, "b/conv": 2}, {"conv": 1, "b/conv": 2}, ["added", "removed"])])
def test_diff_pairs_nested_layers_with_their_export_where_there_is_no_doubt(tmp_path, in_keras, in_export,
                                                                            expected):
    models = keras_and_export(tmp_path, in_keras, in_export)
    for pair in models, models[::-1]:
        said = smtool("diff", "--match", "name", *pair, status=int(bool(expected)))
        found = sorted(line.split()[0] for line in said.stdout.splitlines() if "/kernel" in line)
        assert found == expected or found == sorted({"added": "removed", "removed": "added"}[c]
                                                    for c in expected)
        assert expected or "enclosing models" in said.stderr


def test_nesting_is_a_difference_between_two_keras_files(tmp_path):
    (tmp_path / "flat").mkdir()
    nested, _ = keras_and_export(tmp_path, {"base/conv": 1, "head": 2}, {})
    flat, _ = keras_and_export(tmp_path / "flat", {"conv": 1, "head": 2}, {})
    smtool("diff", "--match", "name", nested, flat, status=1)


def test_diff_proves_a_nested_model_equal_to_its_saved_model(made):
    smtool("diff", "--weights", "--match", "name", made / "keras2-nested/model.keras",
           made / "keras2-nested/saved")


def names_in(model):
    return {row["path"]: row["name"] for row in rows_of(model, "shapes.tsv")}


def test_a_user_class_is_not_taken_for_the_built_in_one(tmp_path):
    own = {**layer("Dense", "mine"), "module": None, "registered_name": "Dense"}
    arrays = {"layers/dense/vars/0": np.ones((2, 2)), "layers/dense/vars/1": np.ones(2)}
    assert set(names_in(write_keras(tmp_path / "m.keras", sequential(own), arrays)).values()) == {"mine/0",
                                                                                                  "mine/1"}


def test_weights_that_do_not_fit_the_config_keep_their_numbers(tmp_path):
    config = sequential(layer("Dense", "a", use_bias=False), layer("Conv2D", "b"))
    arrays = {"layers/dense/vars/0": np.ones((2, 2)), "layers/dense/vars/1": np.ones(2),
              "layers/conv2d/vars/0": np.ones(2)}
    assert set(names_in(write_keras(tmp_path / "m.keras", config, arrays)).values()) == {"a/0", "a/1", "b/0"}


def test_keras_2_on_windows(tmp_path):
    model = write_keras(tmp_path / "m.keras", sequential(layer("Dense", "a", use_bias=False)),
                        {"layers\\dense/vars/0": np.ones((2, 2))}, version="2.15.0")
    assert list(names_in(model).values()) == ["a/kernel"]


def test_keras_1(tmp_path):
    config = {"class_name": "Sequential", "config": [{"class_name": "Dense", "config": {"name": "dense_1"}}]}
    model = tmp_path / "m.h5"
    model.write_bytes(hdf5_of({"model_weights/dense_1/dense_1_W": np.ones((2, 3)),
                               "optimizer_weights/param_0": np.ones(1)}, model_config=json.dumps(config)))
    with h5py.File(model, "a") as file:
        file["model_weights/dense_1"].attrs["weight_names"] = np.array([b"dense_1_W"])
    assert [(row["name"], row["role"]) for row in rows_of(model, "shapes.tsv")] == [
        ("dense_1/W", "weight"), ("optimizer_weights/param_0", "optimizer")]
    assert [(row["name"], row["parameters"]) for row in rows_of(model, "layers.tsv")] == [("dense_1", "6")]


def test_a_layer_that_its_config_leaves_unnamed_has_its_stored_name(tmp_path):
    """A user's class that has no get_config, twice in a Sequential."""
    block = {"module": None, "class_name": "Block", "config": {}}
    config = sequential(layer("InputLayer", "x"), block, block)
    with h5py.File(tmp_path / "model.weights.h5", "w") as file, h5py.File(tmp_path / "m.h5", "w") as legacy:
        legacy.attrs["model_config"] = json.dumps(config)
        legacy.create_group("model_weights").attrs["layer_names"] = ["block_4", "block_1"]
        for group, name, size in (("block", "block_4", 2), ("block_1", "block_1", 3)):
            file[f"layers/{group}/vars/0"] = legacy[f"model_weights/{name}/{name}/w"] = np.ones(size)
            file[f"layers/{group}/vars"].attrs["name"] = name
            legacy[f"model_weights/{name}"].attrs["weight_names"] = [f"{name}/w"]
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "metadata.json").write_text('{"keras_version": "3.9.0"}')
    nameless = write_keras(tmp_path / "m.keras", config,
                           {"layers/block/vars/0": [1, 2], "layers/block_1/vars/0": [1, 2, 3]})
    for model, names in (("config.json", ["block_4", "block_1"]), ("m.h5", ["block_4", "block_1"]),
                         (nameless, ["Block", "Block_1"])):
        rows = rows_of(tmp_path / model, "layers.tsv")[1:]
        assert [(row["name"], row["parameters"]) for row in rows] == list(zip(names, "23"))


def test_unnamed_layers_in_models_that_are_described_alike_have_their_own_names(tmp_path):
    inner = {"class_name": "Sequential", "config": {"layers": [{"class_name": "Block", "config": {}}]}}
    with h5py.File(tmp_path / "model.weights.h5", "w") as file:
        for group, name in (("sequential", "left"), ("sequential_1", "right")):
            file.create_group(f"layers/{group}/vars").attrs["name"] = name
            file[f"layers/{group}/layers/block/vars/0"] = np.ones(len(name))
            file[f"layers/{group}/layers/block/vars"].attrs["name"] = f"{name}_block"
    (tmp_path / "config.json").write_text(json.dumps(sequential(inner, inner)))
    (tmp_path / "metadata.json").write_text('{"keras_version": "3.9.0"}')
    assert [(row["name"], row["parameters"]) for row in rows_of(tmp_path / "config.json", "layers.tsv")] == [
        ("left/left_block", "4"), ("right/right_block", "5")]
