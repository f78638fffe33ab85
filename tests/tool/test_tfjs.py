"""TensorFlow.js models and manifests."""
import json

import numpy as np
import pytest

from support.archives import files_of, write, zip_of
from support.converted import summary_line, table
from support.findings import check, expect
from support.fixtures import FIXTURES, copy_fixture
from support.programs import smtool
from support.refusing import require_refused_everywhere
from support.tree_reading import cat, cat_array, ls, summary

MODELS = FIXTURES / "tfjs"


def recorded(name):
    return json.loads((MODELS / name / "expected.json").read_text())


def write_manifest(folder, shards, *entries):
    """A shard of None is missing."""
    paths = [f"shard{number}" for number in range(len(shards))]
    for path, content in zip(paths, shards):
        if content is not None:
            write(folder / path, content)
    return write(folder / "m.json", json.dumps([{"paths": paths, "weights": entries}]).encode())


def entry(name, *shape, dtype="int32", **more):
    return {"name": name, "shape": shape, "dtype": dtype, **more}


@pytest.mark.parametrize("name", ["layers", "manifest", "graph"])
def test_fixtures_read_as_tensorflow_js_reads_them(name):
    model, expected = MODELS / name, recorded(name)["tensors"]
    quantized = table(model, "quantization.tsv") if name == "manifest" else {}
    assert summary(model)["format"] == "tfjs"
    assert table(model, "shapes.tsv").keys() == expected.keys()
    for key, tensor in expected.items():
        array = cat_array(model, f"{'dequantized' if key in quantized else 'npy'}/{key}.npy")
        assert list(array.shape) == tensor["shape"]
        if array.dtype.kind == "S":
            array = np.char.decode(array)
        elif array.dtype.kind == "c":
            array = array.view(np.float32)
        assert array.ravel().tolist() == tensor["values"], key
    assert check(model, status=0) == []


def test_a_min_is_shown_as_a_zero_point():
    assert cat(MODELS / "manifest", "quantization.tsv").splitlines()[1:] == [
        "bytes\t-\t0.1\t128", "indexes\t-\t2.5\t4", "shorts\t-\t0.001\t-250.5"]
    rows = table(MODELS / "manifest", "shapes.tsv")
    assert [(rows[key]["dtype"], rows[key]["role"]) for key in ("bytes", "halves", "indexes")] == [
        ("uint8", "weight"), ("float16", "weight"), ("uint8", "other")]


def test_layers_and_training():
    model, counts = MODELS / "layers", recorded("layers")["parameters"]
    rows = table(model, "layers.tsv", "name")
    found = {name.split("/")[0]: int(row["parameters"]) for name, row in rows.items()}
    assert found == {"steps": 0, **counts}
    assert (rows["tower/inner"]["class"], rows["tower/inner"]["inputs"]) == ("Dense", "norm")
    training = json.loads(cat(model, "training.json"))
    assert (training["optimizer"], training["learning_rate"]) == ("Momentum", 0.01)
    for path, row in table(model, "shapes.tsv").items():
        assert row["role"] == ("optimizer" if path.endswith(("/momentum", "iter")) else "weight")


@pytest.mark.parametrize("is_declared", [True, False])
def test_the_signature_of_a_graph_is_declared_or_inferred(tmp_path, is_declared):
    model = copy_fixture("tfjs/graph", tmp_path) / "model.json"
    document = json.loads(model.read_text())
    if not is_declared:
        del document["signature"]
    model.write_text(json.dumps(document))
    assert cat(model, "signatures/main/inputs/x/shape") == "[-1,3]\n"
    assert ls(model, "signatures/main/outputs") == ["y" if is_declared else "out"]
    assert table(model, "graph/nodes.tsv", "op")["MatMul"]["inputs"] == "x,dense/kernel"


def test_as_people_save_it(tmp_path):
    files = files_of(MODELS / "layers", "web/")
    text = json.dumps(json.loads(files.pop("web/model.json")), indent=2, sort_keys=True)
    text = text.replace("\n", "\r\n").replace('"group1', '"./group1')
    model = write(tmp_path / "m.zip", zip_of(files | {"web/net.txt": text.encode("utf-8-sig")}))
    assert cat(model, "variables.tsv") == cat(MODELS / "layers", "variables.tsv")


def test_a_manifest_is_known_although_its_start_only_lists_shards(tmp_path):
    numbers = np.arange(500, dtype=np.int32)
    model = write_manifest(tmp_path, [number.tobytes() for number in numbers], entry("w", 500))
    np.testing.assert_array_equal(cat_array(model, "npy/w.npy"), numbers)


@pytest.mark.parametrize("sizes, readable, code", [
    ([8, 8, 8, 8], "abcdefgh", None),
    ([8, 8, 8, 4], "abcdefg", "short_shard"),
    ([8, 4, 8, 8], "abcefgh", "short_shard"),
    ([8, None, 8, 8], "abefgh", "missing_shard"),
    ([None, 8, 8, 8], "cdefgh", "missing_shard"),
    # No two agree on the size of a whole shard, so only the first has a certain place.
    ([8, 4, 0, 8], "ab", "short_shard"),
    ([4, 4, 4, 4], "a", "short_shard"),
    ([8, None, None, 8], "ab", "missing_shard"),
])
def test_a_lost_part_shifts_no_tensor(tmp_path, sizes, readable, code):
    shards = [None if size is None else np.int32([2 * n, 2 * n + 1]).tobytes()[:size]
              for n, size in enumerate(sizes)]
    model = write_manifest(tmp_path, shards, *map(entry, "abcdefgh"))
    for number, name in enumerate("abcdefgh"):
        result = smtool("cat", model, f"variables/{name}/value.raw", status=int(name not in readable))
        assert result.data == (np.int32(number).tobytes() if name in readable else b"")
    if code:
        expect(check(model, status=1), "error", code, "shard")


@pytest.mark.parametrize("odd", [
    entry("odd", 1, dtype="int7"), entry("odd", None), entry("odd", 9, dtype="string")])
def test_what_follows_a_tensor_of_unknown_size_is_not_guessed(tmp_path, odd):
    model = write_manifest(tmp_path, [np.int32([1, 2, 3]).tobytes()], entry("first"), odd, entry("last"))
    assert cat_array(model, "npy/first.npy") == 1
    assert "size is unknown" in smtool("cat", model, "npy/last.npy", status=1).stderr


def test_values_that_may_have_shifted_are_not_handed_on(tmp_path):
    model = write_manifest(tmp_path, [bytes(9)], entry("w", 2, dtype="float32"))
    expect(check(model, status=1), "error", "surplus_bytes", "has 9")
    require_refused_everywhere(model, "w", tmp_path / "out", "may have shifted")


def test_cut_json_is_explained(tmp_path):
    model = write(tmp_path / "model.json", (MODELS / "layers/model.json").read_bytes()[:900])
    assert f"{model} is damaged" in smtool("info", model, status=2).stderr


def test_a_lambda_layer_is_noted(tmp_path):
    layer = {"class_name": "Lambda", "config": {"name": "double", "function": ["4wEA", None, None]}}
    topology = {"class_name": "Sequential", "config": {"name": "net", "layers": [layer]}}
    model = write(tmp_path / "model.json", json.dumps({"modelTopology": topology}).encode())
    assert summary_line(model, "Format") == "TensorFlow.js layers model"
    expect(check(model, status=0), "note", "python_code", "double")


def test_a_whole_number_may_have_a_point(tmp_path):
    model = write_manifest(tmp_path, [np.int32([7, 8]).tobytes()], entry("w", 2.0), entry("bad", 0.5))
    assert cat_array(model, "npy/w.npy").tolist() == [7, 8]
    assert table(model, "shapes.tsv")["bad"]["shape"] == "[-1]"


def test_a_config_of_keras_3_is_unloadable(tmp_path):
    model = copy_fixture("tfjs/layers", tmp_path) / "model.json"
    assert check(model, status=0) == []
    config = model.read_text().replace("batch_input_shape", "batch_shape")
    model.write_text(config.replace('"Conv2D"', '"InputLayer"'))
    expect(check(model, status=1), "error", "unloadable", "Keras 3")
