"""-o layout=pytorch: against the ports that real PyTorch has loaded, and run to Keras's results."""
import json
import shutil
import tarfile

import numpy as np
import pytest

from support.bundle import write_bundle
from support.computed import computed, facts, refusal
from support.editing import edit
from support.fixtures import FIXTURES, digest
from support.hub import write_json
from support.keras import layer, sequential
from support.matching import failures, match, write_npz
from support.programs import smtool
from support.tree_reading import cat

LAYOUT = "layout=pytorch"
ARCHIVE = FIXTURES / "ports.tar.xz"
with tarfile.open(ARCHIVE) as listed:
    PORTS = json.load(listed.extractfile("ports.json"))
REFUSED = sorted(name for name, port in PORTS.items() if "refused" in port)
PORTED = sorted(PORTS.keys() - REFUSED)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ports")
    shutil.unpack_archive(ARCHIVE, folder)
    return folder


@pytest.mark.parametrize("name", PORTED)
def test_a_port_is_the_one_that_pytorch_ran(made, name):
    found = computed(LAYOUT, made / name, "variables")
    assert {key: [list(value.shape), digest(value.tobytes())] for key, value in found.items()} == \
        PORTS[name]["tensors"]
    assert facts(LAYOUT, made / name, "Module") == PORTS[name]["modules"]


@pytest.mark.parametrize("name", PORTED)
def test_match_passes_a_port(made, dest, name):
    edit("-o", LAYOUT, made / name, dest / "port.safetensors")
    assert failures(match(made / name, dest / "port.safetensors")) == {}
    assert json.loads(cat(dest / "port.safetensors", "metadata.json"))["format"] == "pt"


def channels_last(array, channels=3):
    return array.reshape(*array.shape[:-1], channels, -1).swapaxes(-1, -2).reshape(array.shape)


def doubts(a, b):
    """What match holds against the order of each weight's features."""
    return {name: weight["placement"] for name, weight in match(a, b).items()
            if weight["placement"] == "wrong" or "order of its rows" in (weight["open"] or "")}


@pytest.mark.parametrize("name", ["flatten-norms.keras", "flatten-layer-norm.export"])
def test_each_vector_after_a_flatten_has_to_be_reordered(made, tmp_path, name):
    port = computed(LAYOUT, made / name)
    sound = write_npz(tmp_path / "sound.npz", port)
    assert doubts(made / name, sound) == doubts(sound, made / name) == {}
    vectors = [key for key, array in port.items() if array.shape == (90,)]
    assert len(vectors) == (7 if name.endswith("keras") else 2)
    for key in vectors:
        for wrong in channels_last(port[key]), channels_last(channels_last(port[key])):
            changed = write_npz(tmp_path / "wrong.npz", port | {key: wrong})
            assert list(failures(match(made / name, changed)).values()) == ["misplaced"]
            assert failures(match(changed, made / name)) == {key: "misplaced"}


def test_a_vector_that_follows_no_flatten_keeps_its_order(made, tmp_path):
    model = made / "batch-norm-columns.keras"
    assert "positions" not in facts(LAYOUT, model, "Module")[1]
    port = computed(LAYOUT, model)
    key, = [key for key in port if key.endswith("running_mean")]
    source = {"conv.weight": np.arange(108, dtype="f").reshape(4, 3, 3, 3), key: np.arange(8, dtype="f")}
    shuffled = source | {key: channels_last(source[key], 4)}
    assert failures(match(write_npz(tmp_path / "a.npz", source), write_npz(tmp_path / "b.npz", shuffled)))
    changed = write_npz(tmp_path / "c.npz", port | {key: channels_last(port[key])})
    assert len(failures(match(model, changed))) == 1


@pytest.mark.parametrize("turns, expected", [(0, []), (1, ["unchecked"]), (2, ["wrong"])],
                         ids=["channels first", "channels last", "neither"])
def test_the_rows_of_a_gru_may_be_in_either_order_of_the_maps(made, tmp_path, turns, expected):
    model = made / "flatten-columns.keras"
    port = computed(LAYOUT, model)
    key, = [key for key in port if "weight_ih" in key]
    for _ in range(turns):
        port[key] = channels_last(port[key])
    assert list(doubts(model, write_npz(tmp_path / "b.npz", port)).values()) == expected


@pytest.mark.parametrize("name", ["flatten-residual.keras", "flatten-residual.export",
                                  "flatten-beside.keras", "flatten-beside.export"])
def test_maps_that_have_met_other_data_leave_the_rows_unchecked(made, tmp_path, name):
    port = write_npz(tmp_path / "b.npz", computed(LAYOUT, made / name))
    assert list(doubts(made / name, port).values()) == ["unchecked"]


def test_groups_after_a_flatten_keep_the_order_from_there_on(made):
    assert ["as in the original" in line for line in facts(LAYOUT, made / "flatten-groups.keras", "Module")] \
        == [False, True, True]


@pytest.mark.parametrize("name", REFUSED)
def test_a_layer_without_a_counterpart_is_refused_by_name(made, name):
    message = refusal(LAYOUT, made / name)
    assert "odd (" in message and "cannot be ported" in message


def test_an_order_that_cannot_be_followed_is_said_at_once(made):
    assert "dense_" in smtool("ls", "-o", LAYOUT, made / "flatten-beside.keras").stderr
    assert smtool("ls", "-o", LAYOUT, made / "flatten.keras").stderr == ""


def test_a_large_kernel_is_turned_in_any_range(tmp_path, draw):
    kernel = draw(1100, 700)
    write_bundle(tmp_path / "m", {"dense/kernel": kernel, "dense/kernel/Adam": kernel})
    found = computed(LAYOUT, tmp_path / "m", "variables")
    assert list(found) == ["dense.weight"] and np.array_equal(found["dense.weight"], kernel.T)
    part = smtool("show", "--npy", "-o", LAYOUT, tmp_path / "m", "dense.weight[650:,3:9]").data
    assert part.endswith(kernel.T[650:, 3:9].tobytes())


@pytest.mark.parametrize("rows, is_known", [(8, True), (32, False)])
def test_names_alone_do_not_tell_the_rows_after_a_flatten(tmp_path, draw, rows, is_known):
    write_bundle(tmp_path / "m", {"conv2d/kernel": draw(3, 3, 2, 8), "dense/kernel": draw(rows, 32),
                                  "dense_1/kernel": draw(32, 5)})
    if is_known:
        assert "cannot tell" in facts(LAYOUT, tmp_path / "m", "Module")[0]
    else:
        assert "whether dense follows a Flatten" in refusal(LAYOUT, tmp_path / "m")


def test_names_alone_do_not_rule_out_joined_channels(tmp_path, draw):
    write_bundle(tmp_path / "m", {"conv2d/kernel": draw(3, 3, 2, 4), "conv2d_1/kernel": draw(1, 1, 2, 5),
                                  "dense/kernel": draw(9 * 9, 3)})
    assert "whether dense follows a Flatten" in refusal(LAYOUT, tmp_path / "m")


def test_what_is_no_keras_or_tensorflow_layer_is_refused(tmp_path):
    write_bundle(tmp_path / "m", {"dense/kernel": np.ones((2, 3), "f"), "mystery": [1.0]})
    assert "the weight mystery" in refusal(LAYOUT, tmp_path / "m")
    assert "PyTorch already" in refusal(LAYOUT, FIXTURES / "conversions/cnn-port.safetensors")
    assert "converted model" in refusal(LAYOUT, FIXTURES / "conversions/cnn-int8.tflite")


def test_a_port_shows_the_mistake_in_another():
    conversions = FIXTURES / "conversions"
    port = computed(LAYOUT, conversions / "cnn.keras")
    assert {"stem.weight", "norm.running_mean", "head.bias"} <= port.keys()
    result = smtool("match", "-o", LAYOUT, conversions / "cnn.keras", conversions / "cnn-port.safetensors",
                    status=1)
    assert result.stdout.splitlines()[-2].startswith("wide.weight")


def write_layers(folder, *layers, **shapes):
    """As TensorFlow.js saves them. Like Keras 2, it does not say whose a class is."""
    weights = [{"name": name.replace("_", "/", 1), "shape": shape, "dtype": "float32"}
               for name, shape in shapes.items()]
    (folder / "data").write_bytes(np.arange(sum(map(np.prod, shapes.values())), dtype="f").tobytes())
    return write_json(folder / "model.json", {"modelTopology": sequential(*layers),
                                              "weightsManifest": [{"paths": ["data"], "weights": weights}]})


@pytest.mark.parametrize("between, is_followed", [("Flatten", True), ("MeanAndMax", False),
                                                  ("GlobalMeanAndMax", False)])
def test_a_layer_of_the_users_is_not_taken_for_a_flatten(tmp_path, between, is_followed):
    conv = layer("Conv1D", "conv", batch_input_shape=[None, 2, 1], filters=3, kernel_size=[1], strides=[1],
                 padding="valid", activation={"class_name": "LeakyReLU", "config": {}})
    model = write_layers(tmp_path, conv, layer(between, "between"), layer("Dense", "head", units=2),
                         conv_kernel=[1, 1, 3], head_kernel=[6, 2])
    first, second = facts(LAYOUT, model, "Module")
    assert first.endswith("then LeakyReLU") and ("as in the original" in second) != is_followed
    rows = computed(LAYOUT, model)["head.weight"][0]
    assert rows.tolist() == ([3, 9, 5, 11, 7, 13] if is_followed else [3, 5, 7, 9, 11, 13])


@pytest.mark.parametrize("kind, channels", [("Concatenate", 4), ("Add", 2)])
def test_maps_keep_their_order_when_they_meet_the_input(tmp_path, kind, channels):
    def called(config, *inputs):
        return config | {"name": config["config"]["name"],
                         "inbound_nodes": [[[name, 0, 0, {}] for name in inputs]] if inputs else []}

    layers = [called(layer("InputLayer", "x", batch_input_shape=[None, 3, 2])),
              called(layer("Conv1D", "conv", filters=2, kernel_size=[1], strides=[1], padding="valid"), "x"),
              called(layer(kind, "both", axis=-1), "x", "conv"), called(layer("Flatten", "flat"), "both"),
              called(layer("Dense", "head", units=1), "flat")]
    model = write_layers(tmp_path, conv_kernel=[1, 2, 2], head_kernel=[3 * channels, 1])
    config = {"name": "net", "layers": layers, "input_layers": [["x", 0, 0]],
              "output_layers": [["head", 0, 0]]}
    topology = {"class_name": "Functional", "config": config}
    write_json(model, json.loads(model.read_text()) | {"modelTopology": topology})
    rows = computed(LAYOUT, model)["head.weight"][0]
    assert channels_last(rows, channels).tolist() == list(range(4, 4 + 3 * channels))


def test_a_recurrent_layer_may_have_its_steps_first(tmp_path):
    cell = layer("SimpleRNN", "rnn", units=2, activation="tanh", time_major=True, go_backwards=True)
    model = write_layers(tmp_path, cell, rnn_kernel=[3, 2], rnn_recurrent_kernel=[2, 2])
    assert facts(LAYOUT, model, "Module") == ["rnn = nn.RNN(3, 2, bias=False)  # first x.flip(0)"]
