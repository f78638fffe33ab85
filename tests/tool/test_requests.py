"""features.tsv, and what the graph adds to request.json."""
import base64
import json
import zlib

import numpy as np
import pytest

from support import wire
from support.findings import check, expect
from support.fixtures import FIXTURES
from support.graph import const, graph_def, node, placeholder, variable
from support.programs import smtool
from support.signatures import STRINGS, body, call, example, parser, read, write_model

FEATURES = {"fixed": {"age": ("int64", [], True), "box": ("float32", [2, 2], False)},
            "varlen": {"tags": "string"}, "ragged": {"clicks": "int64"}}


def request(base):
    return json.loads(read(base, "request.json"))


def test_features(tmp_path):
    write_model(tmp_path, [node("flat", "Reshape", ["x"]), *parser("y", "flat", **FEATURES)],
                inputs={"x": STRINGS})
    assert [line.split("\t") for line in read(tmp_path, "features.tsv").splitlines()] == [
        ["input", "key", "kind", "dtype", "shape", "required"],
        ["x", "age", "fixed", "int64", "[]", "yes"], ["x", "box", "fixed", "float32", "[2,2]", "no"],
        ["x", "clicks", "ragged", "int64", "[-1]", "no"], ["x", "tags", "varlen", "string", "[-1]", "no"]]
    zero = wire.delimited(3, wire.packed(1, [0]))
    assert base64.b64decode(request(tmp_path)["inputs"]["x"][0]["b64"]) == example(
        age=zero, box=wire.delimited(2, wire.delimited(1, bytes(16))), clicks=zero,
        tags=wire.delimited(1, wire.delimited(1, b"")))


def test_features_in_the_summary(tmp_path):
    write_model(tmp_path, parser("y", "x", **FEATURES), inputs={"x": STRINGS})
    assert "age     fixed  int64 []       required\n" in smtool("info", tmp_path / "1").stdout


def test_a_request_to_regress(tmp_path):
    write_model(tmp_path, parser("outputs", "inputs", **FEATURES), inputs={"inputs": STRINGS},
                outputs={"outputs": ("float32", [-1])}, method="tensorflow/serving/regress")
    assert request(tmp_path)["examples"] == [{"age": 0, "box": [0.0] * 4, "clicks": [0], "tags": [""]}]


def test_what_is_parsed_from_elsewhere_is_no_feature(tmp_path):
    write_model(tmp_path, [node("file", "ReadFile", ["x"]), *parser("y", "file", **FEATURES)],
                inputs={"x": STRINGS})
    assert "features.tsv" not in smtool("ls", tmp_path / "1", "signatures/serving_default").stdout


@pytest.mark.parametrize("op", ["Identity", "DecodeBase64"])
def test_an_input_that_is_decoded_gets_an_image(tmp_path, op):
    decode = body("f", "v", [node("bytes", op, ["v"]), node("n", "DecodePng", ["bytes:output:0"])],
                  "n:image:0")
    value = request(write_model(tmp_path, [call("y", "f", "x")], [decode], inputs={"x": ("string", None)}))
    value = value["inputs"]["x"]
    png = base64.urlsafe_b64decode(value) if op == "DecodeBase64" else base64.b64decode(value["b64"])
    assert png.startswith(b"\x89PNG") and zlib.decompress(png[png.index(b"IDAT") + 4:]) == bytes(4)


def test_an_unknown_rank_is_taken_from_the_kernel(tmp_path):
    write_model(tmp_path, [const("k", np.ones((3, 2), "f4")), node("y", "MatMul", ["x", "k"])],
                inputs={"x": ("float32", None)})
    assert request(tmp_path)["inputs"] == {"x": [[0.0, 0.0, 0.0]]}


def test_an_unknown_rank_is_taken_from_the_variable_that_it_is_added_to():
    text = smtool("cat", FIXTURES / "tf1-add-accumulate", "signatures/accumulate/request.json").stdout
    assert json.loads(text)["inputs"] == {"v": 0.0}


@pytest.mark.parametrize("inputs, phrase", [
    ({}, "no input"), ({"x": ("float16", [1])}, "float16"), ({"x": ("float32", [0, 2])}, "empty axis")])
def test_what_rest_cannot_express(tmp_path, inputs, phrase):
    write_model(tmp_path, [const("y", np.ones(1, "f4"))], inputs=inputs)
    expect(check("--serving", tmp_path, status=0), "note", "no_rest_request", phrase)
    assert phrase in request(tmp_path)["no_rest_request"]


def test_the_prediction_of_a_training_graph_is_an_endpoint(tmp_path):
    (tmp_path / "graph.pb").write_bytes(graph_def([
        placeholder("x"), placeholder("labels"), variable("w", "float32", [2, 2]),
        node("guess", "MatMul", ["x", "w"]),
        node("error", "SquaredDifference", ["guess", "labels"]), node("loss", "Mean", ["error"]),
        node("plot", "ScalarSummary", ["loss"]), node("sure", "Assert", ["x"]),
        node("global_step/add", "Add", ["w"]),
        node("gradients/Fill", "Fill", ["loss"]),
        node("train", "ApplyGradientDescent", ["w", "gradients/Fill"])]))
    rows = smtool("cat", tmp_path / "graph.pb", "graph/endpoints.tsv").stdout.splitlines()[1:]
    assert [row.split("\t")[:2] for row in rows] == [
        ["input", "x"], ["input", "labels"], ["likely_output", "guess"], ["likely_output", "loss"]]
