"""The containers of Keras, and what smtool check says of them."""
import json
import os
import random
import shutil
import zipfile

import numpy as np
import pytest

from support import archives, wire
from support.findings import check, codes, expect, having
from support.fixtures import copy_fixture
from support.keras import hdf5_of, layer, rows_of, sequential, write_keras
from support.programs import smtool

KERNEL = np.arange(6, dtype="float32").reshape(2, 3)
ARRAYS = {"layers/dense/vars/0": KERNEL, "layers/dense/vars/1": np.ones(3, "float32")}
CONFIG = sequential(layer("Dense", "head", units=3, use_bias=True))
LAMBDA = layer("Lambda", "double", function={"class_name": "__lambda__", "config": {"code": "4wEA"}})


def require_kernel(model):
    assert smtool("cat", model, "by-name/head/kernel/value.raw").data == KERNEL.tobytes()


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_zip_opens_alone_in_an_archive_and_unzipped(tmp_path, method):
    model = write_keras(tmp_path / "m.keras", CONFIG, ARRAYS, method=method,
                        others={"assets/words.txt": b"a\n"})
    shutil.unpack_archive(model, tmp_path / "unzipped", "zip")
    packed = archives.write(tmp_path / "m.tgz",
                            archives.gzip_of(archives.tar_of({"m.keras": model.read_bytes()})))
    for form in (model, packed, tmp_path / "unzipped", tmp_path / "unzipped/config.json"):
        require_kernel(form)
        assert json.loads(smtool("cat", form, "summary.json").stdout)["format"] == "keras"
        assert smtool("cat", form, "assets/words.txt").data == b"a\n"
        assert not check(form, status=0)


@pytest.fixture
def sharded(tmp_path):
    for number, (key, array) in enumerate(ARRAYS.items()):
        (tmp_path / f"m_{number:05}.weights.h5").write_bytes(hdf5_of({key: array}))
    index = tmp_path / "m.weights.json"
    index.write_text(json.dumps({"weight_map": {"/layers/dense/vars": ["m_00000.weights.h5",
                                                                       "m_00001.weights.h5"]}}))
    return index


def test_shards_open_from_their_index_their_folder_or_any_one(sharded):
    for given in (sharded, sharded.parent, sharded.parent / "m_00001.weights.h5"):
        assert [row["name"]
                for row in rows_of(given, "shapes.tsv")] == ["layers/dense/kernel", "layers/dense/bias"]


def test_a_missing_shard_is_named(sharded):
    (sharded.parent / "m_00001.weights.h5").unlink()
    expect(check(sharded, status=1), "error", "missing_shard", "m_00001.weights.h5")
    assert smtool("cat", sharded, "variables/layers/dense/vars/0/value.raw").data == KERNEL.tobytes()


def test_an_index_cannot_lead_out_of_its_folder(sharded):
    (sharded.parent / "below").mkdir()
    index = sharded.parent / "below/m.weights.json"
    index.write_text(json.dumps({"weight_map": {"/layers": "../m_00000.weights.h5"}}))
    assert "../m_00000.weights.h5" in smtool("check", index, status=1).stdout
    assert not rows_of(index, "shapes.tsv")


def test_a_folder_of_epochs_is_a_run(tmp_path):
    for epoch in (2, 10, 9):
        weights = hdf5_of({"layers/dense/vars/0": np.float32([epoch])})
        (tmp_path / f"epoch-{epoch}.weights.h5").write_bytes(weights)
    latest = smtool("cat", "-o", "all", tmp_path, "latest/variables/layers/dense/vars/0/value.raw")
    assert latest.data == np.float32(10).tobytes()


def test_what_python_writes_besides_json_costs_no_layer(tmp_path):
    config = sequential(layer("Dense", "head", top=float("inf"), none=float("nan"), seed=2**70,
                              half="\ud800"))
    model = write_keras(tmp_path / "m.keras", "\ufeff" + json.dumps(config, indent=1).replace("\n", "\r\n"),
                        ARRAYS)
    require_kernel(model)
    assert json.loads(smtool("cat", model, "layers/head/config.json").stdout) == {
        "name": "head", "top": "Infinity", "none": "NaN", "seed": str(2**70), "half": "\ufffd"}


def test_the_names_of_layers_stay_text(tmp_path):
    names = ["../up", "tab\there", "\x1b[31m", "config.json", "config.json/config.json"]
    model = write_keras(tmp_path / "m.keras", sequential(*(layer("ReLU", name) for name in names)), {})
    assert len(rows_of(model, "layers.tsv")) == len(names)
    assert "\x1b" not in smtool("info", model).stdout
    smtool("cp", model, "layers", tmp_path / "out")
    copied = [path for path in (tmp_path / "out").rglob("config.json") if path.is_file()]
    assert sorted(json.loads(path.read_text())["name"] for path in copied) == sorted(names)


def test_a_damaged_config_leaves_the_weights(tmp_path):
    model = write_keras(tmp_path / "m.keras", json.dumps(CONFIG)[:-5], ARRAYS)
    expect(check(model, status=1), "error", "damaged", "config.json")
    assert smtool("cat", model, "variables/layers/dense/vars/0/value.raw").data == KERNEL.tobytes()


def test_a_zip_needs_its_config_but_not_its_metadata(tmp_path):
    whole = write_keras(tmp_path / "m.keras", CONFIG, ARRAYS, method=zipfile.ZIP_DEFLATED).read_bytes()
    model = archives.write(tmp_path / "a.keras", whole.replace(b"config.json", b"config.orig"))
    expect(check(model, status=1), "error", "not_found", "has no config.json")
    assert not check(archives.write(tmp_path / "b.keras", whole.replace(b"metadata.json", b"metadata.orig")),
                     status=0)


def test_a_cut_zip_still_shows_its_layers(tmp_path):
    model = write_keras(tmp_path / "m.keras", CONFIG, ARRAYS)
    model.write_bytes(model.read_bytes()[:1000])
    assert any("bytes of model.weights.h5" in finding["message"] for finding in check(model, status=1))
    assert [(row["name"], row["parameters"]) for row in rows_of(model, "layers.tsv")] == [("head", "-")]


def test_a_changed_value_fails_the_checksum_of_the_zip(tmp_path):
    model = write_keras(tmp_path / "m.keras", CONFIG, ARRAYS)
    model.write_bytes(model.read_bytes().replace(KERNEL.tobytes(), (KERNEL + 1).tobytes()))
    expect(check(model, status=1), "error", "checksum", "model.weights.h5")


def test_advice_on_names_and_versions(tmp_path):
    misnamed = archives.write(tmp_path / "old.keras", hdf5_of({"w": KERNEL}, model_config=json.dumps(CONFIG)))
    expect(check(misnamed, status=0), "warning", "wrong_file_name", "rename it to end in .h5")
    zipped = write_keras(tmp_path / "new.h5", CONFIG, ARRAYS)
    expect(check(zipped, status=0), "warning", "wrong_file_name", "rename it to end in .keras")
    old = write_keras(tmp_path / "two.keras", CONFIG, ARRAYS, version="2.15.0")
    expect(check(old, status=0), "note", "needs_tf_keras", "2.15.0", "tf-keras")


def test_keras_2_11_calls_its_weights_otherwise(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.keras", "w") as archive:
        archive.writestr("config.json", json.dumps(CONFIG))
        archive.writestr("metadata.json", '{"keras_version": "2.11.0"}')
        archive.writestr("variables.h5", hdf5_of(ARRAYS))
    assert [row["name"] for row in rows_of(tmp_path / "m.keras", "shapes.tsv")] == ["head/kernel",
                                                                                    "head/bias"]
    expect(check(tmp_path / "m.keras", status=0), "note", "needs_tf_keras", "that very release")


CODE = {
    "lambda": (sequential(LAMBDA), "double"),
    "wrapped": (sequential(sequential(layer("TimeDistributed", "each", layer=LAMBDA), name="inner")),
                "double"),
    "activation": (sequential(layer("Dense", "odd", activation=LAMBDA["config"]["function"])), "odd"),
    "loss": ({**CONFIG, "compile_config": {"loss": [LAMBDA["config"]["function"]]}}, "lambda"),
    "subclass": (sequential(layer("Mine", "own", function="4wEA", function_type="lambda")), "own"),
    "merge": (sequential(layer("Merge", "sum", mode="4wEA", mode_type="lambda")), "sum"),
    "import": (sequential({**layer("Net", "own"), "module": "my_package.nets"}), "my_package.nets"),
    "builtin": (sequential({"module": "builtins", "class_name": "function", "config": "exec"}), "builtins"),
    "torch": (sequential(layer("TorchModuleWrapper", "torch")), "pickled"),
}


@pytest.mark.parametrize("kind", CODE)
def test_code_is_noted_at_any_depth(tmp_path, kind):
    config, phrase = CODE[kind]
    for model in (write_keras(tmp_path / "m.keras", config, {}),
                  archives.write(tmp_path / "m.h5", hdf5_of({}, model_config=json.dumps(config)))):
        expect(check(model, status=0), "note", "python_code", phrase)
        smtool("check", "--deny", "python_code", model, status=1)


def test_a_layer_that_is_only_called_lambda_is_no_code(tmp_path):
    model = write_keras(tmp_path / "m.keras", sequential(layer("TFOpLambda", "Lambda", function="math.add")),
                        {})
    smtool("check", "--deny", "python_code", model)


def test_a_config_past_the_limits_is_refused(tmp_path):
    deep = CONFIG
    for _ in range(101):
        deep = sequential(deep)
    for config, phrase in ((deep, "100 levels"), ("[" + "0," * 4000001 + "0]", "4000000 values")):
        model = write_keras(tmp_path / "m.keras", config, ARRAYS, method=zipfile.ZIP_DEFLATED)
        expect(check(model, status=1), "error", "limit", phrase)


def metadata_node(number, identifier, note):
    return wire.delimited(1, wire.integer(2, number) + wire.delimited(4, identifier)
                          + wire.delimited(5, json.dumps(note)))


def test_a_saved_model_has_layers_and_one_note_for_each_lambda(tmp_path):
    model = copy_fixture("keras2-saved-model", tmp_path)
    assert [(row["name"], row["parameters"]) for row in rows_of(model, "layers.tsv")][1:] == [
        ("conv", "40"), ("norm", "16"), ("flatten", "0"), ("head", "435")]
    assert not having(check(model, status=0), "python_code")
    with open(model / "keras_metadata.pb", "ab") as file:
        file.write(2 * metadata_node(10**6, "_tf_keras_layer", LAMBDA))
    assert len(having(check(model, status=0), "python_code")) == 1


def test_before_tensorflow_2_5_the_layers_are_in_the_graph_of_objects(tmp_path):
    note = wire.delimited(1, "_tf_keras_sequential") + wire.delimited(3, json.dumps(sequential(LAMBDA)))
    objects = wire.delimited(7, wire.delimited(1, wire.delimited(4, note)))
    graph = wire.delimited(1, wire.delimited(4, "serve")) + wire.delimited(2, b"") + objects
    (tmp_path / "saved_model.pb").write_bytes(wire.integer(1, 1) + wire.delimited(2, graph))
    assert [row["class"] for row in rows_of(tmp_path, "layers.tsv")] == ["Lambda"]
    expect(check(tmp_path, status=0), "note", "python_code", "double")


def test_damaged_metadata_costs_a_saved_model_only_its_layers(tmp_path):
    model = copy_fixture("keras2-saved-model", tmp_path)
    os.truncate(model / "keras_metadata.pb", 900)
    findings = check(model, status=0)
    assert "python_code" in codes(findings)
    expect(findings, "warning", "damaged", "keras_metadata.pb")
    assert "layers.tsv" not in smtool("ls", model).stdout
    assert "serving_default" in smtool("info", model).stdout


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_after_a_flip_or_a_cut_check_passes_only_the_same_model(tmp_path, method):
    sound = write_keras(tmp_path / "sound.keras", CONFIG, ARRAYS, method=method)
    whole, pick, refused = sound.read_bytes(), random.Random(1), 0
    for at in pick.sample(range(len(whole)), 20):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1 << pick.randrange(8)])
                        + whole[at + 1:]):
            model = archives.write(tmp_path / "m.keras", damaged)
            if smtool("check", model, status=None).status:
                refused += 1
            else:
                smtool("diff", "--match", "name", sound, model)
    assert refused > 20


@pytest.mark.parametrize("version, odd, expected", [
    ("2.15.0", layer("DepthwiseConv2D", "a", groups=1), "DepthwiseConv2D"),
    ("2.15.0", sequential(layer("LSTM", "a", time_major=False)), "LSTM"),
    ("2.15.0", layer("TFOpLambda", "a"), "TFOpLambda"),
    ("2.15.0", layer("Functional", "base"), "Functional"),
    ("2.15.0", layer("Conv2D", "a", groups=1), None),
    ("3.5.0", layer("Attention", "a", score_mode="dot"), None),
])
def test_an_h5_that_keras_3_refuses_needs_tf_keras(tmp_path, version, odd, expected):
    content = hdf5_of({}, keras_version=version, model_config=json.dumps(sequential(odd)))
    findings = having(check(archives.write(tmp_path / "m.h5", content), status=0), "needs_tf_keras")
    assert [expected in finding["message"] for finding in findings] == ([True] if expected else [])


@pytest.mark.parametrize("loss, is_refused", [
    ("mse", True), ("mean_squared_error", False), ([layer("Huber", "huber", fn="huber")], True),
    (layer("Huber", "huber"), False)])
def test_so_does_one_with_a_loss_that_it_refuses(tmp_path, loss, is_refused):
    content = hdf5_of({}, keras_version="2.15.0", model_config=json.dumps(sequential()),
                      training_config=json.dumps({"loss": loss}))
    findings = check(archives.write(tmp_path / "m.h5", content), status=0)
    assert ("needs_tf_keras" in codes(findings)) == is_refused
