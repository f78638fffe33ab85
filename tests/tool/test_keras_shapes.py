"""Output shapes, against what Keras 1, 2 and 3 compute; see fixtures/scripts/make_keras_shapes.py."""
import copy
import json
import lzma
import random
import re
from pathlib import Path

import pytest

from support.fixtures import FIXTURES
from support.keras import layer, rows_of, sequential, unpack_layers

RECORDS = {major: json.loads(lzma.decompress((FIXTURES / f"keras{major}-shapes.json.xz").read_bytes()))
           for major in (1, 2, 3)}
# Their configs leave out the order of the axes, or the strides.
UNTOLD_BY_KERAS_1 = "(ZeroPadding|Cropping|UpSampling|ConvLSTM)[23]D"
RULES = Path(__file__).parents[2] / "src/formats/keras/shapes/rules.c"


@pytest.fixture
def shapes_of(tmp_path):
    """The output_shape of each layer of a config, which is put in a TensorFlow.js model."""
    def read(config):
        (tmp_path / "model.json").write_text(json.dumps({"modelTopology": config, "weightsManifest": []}))
        return {row["name"]: row["output_shape"] for row in rows_of(tmp_path / "model.json", "layers.tsv")}
    return read


def printed(shapes):
    return json.dumps(shapes, separators=(",", ":"))[1:-1]


def functional(*layers, name="net", inputs=(), outputs=()):
    return {"class_name": "Functional", "config": {
        "name": name, "layers": list(layers), "input_layers": [[end, 0, 0] for end in inputs],
        "output_layers": list(outputs)}}


def given(*sizes, name="x"):
    return layer("InputLayer", name, batch_input_shape=[None, *sizes])


def called(entry, *calls):
    """Each call is the name of the layer that it takes, or a link."""
    links = [[call, 0, 0] if isinstance(call, str) else call for call in calls]
    return dict(entry, inbound_nodes=[[[*link, {}]] for link in links])


def without_builds(value):
    if isinstance(value, dict):
        return {key: without_builds(item) for key, item in value.items() if key != "build_config"}
    return [without_builds(item) for item in value] if isinstance(value, list) else value


def is_right(shown, case):
    """A size may stay open only if Keras, without data, does not know it either."""
    ran = case["ran"] or case["stated"]
    if not re.fullmatch(r"\[[-\d,\[\]]*", shown):
        return False
    shapes = json.loads(f"[{shown}]")
    if list(map(len, shapes)) != list(map(len, ran)):
        return False
    return all(size == ran[n][axis] or (size == -1 and case["stated"][n][axis] != ran[n][axis])
               for n, shape in enumerate(shapes) for axis, size in enumerate(shape))


@pytest.mark.parametrize("major", RECORDS)
def test_each_layer_has_the_shapes_that_keras_computes(shapes_of, major):
    cases = RECORDS[major]["layers"]
    shown = shapes_of(functional(*[entry for case in cases for entry in case["layers"]]))
    untold = [case for case in cases if major == 1 and re.match(UNTOLD_BY_KERAS_1, case["name"])]
    assert [case["name"] for case in untold if shown[case["name"]] != "-"] == []
    assert [(case["name"], shown[case["name"]], case["ran"], case["stated"])
            for case in cases if case not in untold and not is_right(shown[case["name"]], case)] == []


def test_every_class_with_a_rule_has_cases():
    table = RULES.read_text().split("families[] = {")[1].split("\n};")[0]
    entries = [case["layers"][-1] for record in RECORDS.values() for case in record["layers"]]
    classes = [entry["class_name"] for entry in entries]
    covered = set(re.findall(r'"([A-Z]\w+)"', table))
    assert len(covered) > 100
    assert {name for name in covered if classes.count(name) < 3} == set()


# Keras 3 records a shape with each tensor that a layer takes, and the first that is recorded wins.
RECORDED_BY_KERAS_3 = {
    "open_base_on_two_sizes": {"conv2d_1": "[-1,-1,-1,4]", "max_pooling2d_1": "[-1,4,5,4]"},
    "shared_sequences": {"conv1d_1": "[-1,4,3]", "up_sampling1d": "[-1,6,4]"},
    "shared_out_of_order": {"max_pooling1d": "[-1,16,2]"},
    "encoder_and_decoder": {"multi_head_attention": "[-1,-1,6],[-1,2,-1,-1]", "permute": "[-1,-1,2,-1]"},
}


@pytest.mark.parametrize("major, name, form", [
    (major, name, form) for major, record in RECORDS.items() for name, model in record["models"].items()
    for form in model["configs"]])
def test_whole_models_have_the_shapes_that_keras_computes(shapes_of, major, name, form):
    model = RECORDS[major]["models"][name]
    shown = shapes_of(without_builds(model["configs"][form]))
    recorded = RECORDED_BY_KERAS_3.get(name, {}) if major == 3 else {}
    assert {path: shown[path] for path in model["ran"]} == {
        path: recorded.get(path.split("/")[-1], printed(shapes)) for path, shapes in model["ran"].items()}


@pytest.mark.parametrize("major", (2, 3))
def test_the_shapes_that_layers_were_built_for_agree(shapes_of, major):
    model = RECORDS[major]["models"]["sequence"]
    shown = shapes_of(model["configs"]["keras"])
    assert [shown[path] for path in model["ran"]] == list(map(printed, model["ran"].values()))


def test_each_form_of_a_model_has_the_same_shapes(tmp_path):
    folder = unpack_layers(tmp_path) / "keras2-nested"
    keras, hdf5, saved = ({row["name"]: row["output_shape"] for row in rows_of(folder / form, "layers.tsv")}
                          for form in ("model.keras", "model.h5", "saved"))
    assert keras == hdf5 == saved
    assert "-" not in hdf5.values()


def test_a_model_that_tensorflow_js_wrote():
    rows = rows_of(FIXTURES / "tfjs/layers/model.json", "layers.tsv")
    assert rows and all(row["output_shape"].startswith("[-1,") for row in rows)


def test_tensorflow_js_writes_null_for_the_free_size_of_a_reshape(shapes_of):
    reshape = layer("Reshape", "it", target_shape=[None, 6])
    assert shapes_of(sequential(given(9, 4), reshape))["it"] == "[-1,6,6]"


DENSE = layer("Dense", "it", units=2)
STRANGERS = {
    "a lambda": layer("Lambda", "it", output_shape=[5]),
    "an op": layer("TFOpLambda", "it", function="nn.relu"),
    "another module": dict(DENSE, module="mine"),
    "no module": dict(DENSE, module=None),
    "a registered name": {"class_name": "Mine>Dense", "config": DENSE["config"]},
    "other settings": {"class_name": "Normalization", "config": {"name": "it", "factor": 2}},
    "glu": layer("Dense", "it", units=2, activation="glu"),
    "a user's activation": layer("Activation", "it", activation={"class_name": "function", "config": "relu"}),
    "a user's cell": layer("RNN", "it", return_sequences=True, cell=layer("Mine", "cell", units=2)),
    "a wrapped stranger": layer("TimeDistributed", "it", layer=dict(DENSE, module="mine")),
    "no format": layer("UpSampling2D", "it", size=2),
    "a kernel too wide": layer("Conv1D", "it", filters=1, kernel_size=6, strides=1, padding="valid"),
    "a crop too wide": layer("Cropping1D", "it", cropping=[2, 3]),
    "another rank": layer("RepeatVector", "it", n=2),
    "other elements": layer("Reshape", "it", target_shape=[4, 4]),
    "a remainder": layer("Reshape", "it", target_shape=[-1, 4]),
    "too many axes": layer("Reshape", "it", target_shape=[1] * 300 + [15]),
    "a vocabulary": layer("IntegerLookup", "it", output_mode="multi_hot"),
}


@pytest.mark.parametrize("name", STRANGERS)
def test_what_is_not_certain_has_no_shape(shapes_of, name):
    shown = shapes_of(sequential(given(5, 3), STRANGERS[name], layer("Dense", "next", units=4)))
    assert shown == {"x": "[-1,5,3]", "it": "-", "next": "-"}


def built_for(entry, *sizes):
    return dict(entry, build_config={"input_shape": [None, *sizes]})


def test_inference_goes_on_from_a_recorded_shape(shapes_of):
    assert shapes_of(sequential(given(5), layer("Lambda", "code"), built_for(DENSE, 7, 3),
                                layer("Flatten", "flat"))) == {
        "x": "[-1,5]", "code": "[-1,7,3]", "it": "[-1,7,2]", "flat": "[-1,14]"}


def test_a_tensor_that_keras_3_records_wins(shapes_of):
    tensor = {"class_name": "__keras_tensor__", "config": {"shape": [None, 9], "keras_history": ["it", 0, 0]}}
    repeat = dict(layer("RepeatVector", "repeat", n=3), inbound_nodes=[{"args": [tensor], "kwargs": {}}])
    assert shapes_of(functional(given(5), called(DENSE, "x"), repeat)) == {
        "x": "[-1,5]", "it": "[-1,9]", "repeat": "[-1,3,9]"}


def test_nothing_follows_from_a_shape_that_a_layer_had_in_another_model(shapes_of):
    shown = shapes_of(sequential(given(5, 3), layer("ReLU", "relu"), built_for(DENSE, 7, 3),
                                 built_for(layer("Flatten", "flat"), 7, 2)))
    assert shown["flat"] == "-"


def test_a_shared_layer_has_no_shape_unless_each_call_has_one(shapes_of):
    shown = shapes_of(functional(given(5), called(layer("Lambda", "code"), "x"), called(DENSE, "x", "code"),
                                 called(layer("ReLU", "first"), "it"),
                                 called(layer("ReLU", "second"), ["it", 1, 0])))
    assert (shown["it"], shown["first"], shown["second"]) == ("-", "[-1,2]", "-")


def test_a_subclass_of_a_model_gives_no_shape(shapes_of):
    inner = functional(given(5), called(DENSE, "x"), name="inner", inputs=["x"], outputs=[["it", 0, 0]])
    for class_name, after in (("Functional", "[-1,2]"), ("Mine", "-")):
        shown = shapes_of(sequential(given(5), dict(inner, class_name=class_name), layer("ReLU", "after")))
        assert (shown["inner/it"], shown["after"]) == ("[-1,2]", after)


def test_outputs_in_a_dict_are_not_taken_for_others(shapes_of):
    inner = functional(given(5), called(DENSE, "x"), name="inner", inputs=["x"],
                       outputs=[{"b": ["x", 0, 0], "a": ["x", 0, 0]}, ["it", 0, 0]])
    shown = shapes_of(functional(given(5), called(inner, "x"), called(layer("ReLU", "b"), ["inner", 1, 1])))
    assert shown["b"] == "-"


def test_the_states_of_unequal_cells_have_open_sizes(shapes_of):
    cells = layer("StackedRNNCells", "cells", cells=[layer("GRUCell", f"c{n}", units=n) for n in (2, 4)])
    rnn = layer("RNN", "it", cell=cells, return_sequences=False, return_state=True)
    assert shapes_of(sequential(given(5, 3), rnn))["it"] == "[-1,4],[-1,-1],[-1,-1]"


def test_a_size_that_overflows_is_no_shape(shapes_of):
    steps = [layer("UpSampling1D", f"up{n}", size=2**29) for n in range(3)]
    assert list(shapes_of(sequential(given(3, 1), *steps)).values())[1:] == [
        f"[-1,{3 * 2**29},1]", f"[-1,{3 * 2**58},1]", "-"]
    assert shapes_of(sequential(given(2**40, 2**40), layer("Flatten", "flat")))["flat"] == "-"


def test_a_circle_of_layers_has_no_shapes(shapes_of):
    shown = shapes_of(functional(given(5), called(layer("ReLU", "a"), "b"), called(layer("ReLU", "b"), "a")))
    assert (shown["a"], shown["b"]) == ("-", "-")


def test_a_long_chain_that_is_listed_backwards(shapes_of):
    count = 100_000
    chain = [called(layer("ZeroPadding1D", f"n{n + 1}", padding=[0, 1]), f"n{n}") for n in range(count)]
    assert shapes_of(functional(*chain[::-1], given(1, 1, name="n0")))[f"n{count}"] == f"[-1,{count + 1},1]"


def test_models_that_each_call_the_next_twice(shapes_of):
    """The innermost would be run 2**60 times, each on another shape."""
    model = sequential(layer("ZeroPadding1D", "pad", padding=1), name="m")
    for _ in range(60):
        model = functional(given(None, 1), called(model, "x", ["m", 1, 0]), name="m", inputs=["x"],
                           outputs=[["m", 2, 0]])
    shown = shapes_of(sequential(given(4, 1), layer("ReLU", "before"), model, layer("ReLU", "after")))
    assert (shown["before"], shown["m/" * 61 + "pad"]) == ("[-1,4,1]", "-")
    assert shown["after"] in ("-", "[-1,-1,1]")


ODD_VALUES = [None, True, 0, -1, -2, 1.5, 2**31 - 1, 2**31, 2**63 - 1, -2**63, "", "...,->...", "same",
              [], {}, [0], [-1, -1], [[]], [1] * 20, [2**31 - 1] * 3, [[2**31 - 1] * 2] * 2]


def spoil(value, rng, descend=0.6):
    """Replaces one value, at any depth."""
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if isinstance(value[key], (dict, list)) and value[key] and rng.random() < descend:
        spoil(value[key], rng, descend)
    elif key != "name":
        value[key] = copy.deepcopy(rng.choice(ODD_VALUES))


def is_sound(shown):
    return re.fullmatch(r"-|((\[(-1|[1-9]\d*)(,-1|,[1-9]\d*)*\]|unknown),?)+", shown)


@pytest.mark.parametrize("major", RECORDS)
@pytest.mark.parametrize("seed", range(3))
def test_odd_settings_are_harmless(shapes_of, major, seed):
    rng = random.Random(seed)
    entries = copy.deepcopy([entry for case in RECORDS[major]["layers"] for entry in case["layers"]])
    for entry in entries:
        for _ in range(0 if entry["class_name"] == "InputLayer" else 4):
            spoil(entry["config"], rng)
    shown = shapes_of(functional(*entries)).values()
    assert [shape for shape in shown if not is_sound(shape)] == []


@pytest.mark.parametrize("major", (2, 3))
def test_odd_links_and_inputs_are_harmless(shapes_of, major):
    rng = random.Random(major)
    models = [copy.deepcopy(config) for _ in range(40) for model in RECORDS[major]["models"].values()
              for config in model["configs"].values()]
    for n, model in enumerate(models):
        for _ in range(3):
            spoil(model["config"], rng, descend=0.95)
        model["name"] = f"m{n}"
    assert len(shapes_of(functional(*models))) > len(models)
