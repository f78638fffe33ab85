"""request.json, and the signatures of session bundles."""
import json

import numpy as np
import pytest

from support import wire
from support.fixtures import FIXTURES
from support.graph import graph_def, node, placeholder
from support.saved_model import any_list, meta_graph, signature, tensor_info, write_saved_model
from support.tree_reading import cat, ls, parse_tsv, summary


def request_for(tmp_path, inputs):
    write_saved_model(tmp_path, meta_graph(signatures={'a "key"': signature(inputs, {})}))
    body = json.loads(cat(tmp_path, 'signatures/a "key"/request.json'))
    assert body["signature_name"] == 'a "key"'
    return body["inputs"]


@pytest.mark.parametrize("declared, sent", [
    ([], ()), ([-1], (1,)), ([-1, 2, 3], (1, 2, 3)), ([2, 0], (2, 0)), (None, (1,)),
    ([-1, 224, 224, 3], (1, 224, 224, 3))])
def test_request_shapes(tmp_path, declared, sent):
    assert np.shape(request_for(tmp_path, {"x": tensor_info("x:0", "float32", declared)})["x"]) == sent


def test_request_types(tmp_path):
    types = {"float32": float, "bfloat16": float, "int64": int, "uint8": int, "bool": bool, "string": str}
    inputs = request_for(tmp_path, {dtype: tensor_info("x:0", dtype, []) for dtype in types})
    assert {name: type(value) for name, value in inputs.items()} == types


def test_request_for_binary_data_and_odd_names(tmp_path):
    inputs = {"image_bytes": tensor_info("x:0", "string", [-1]), 'é"\\\n': tensor_info("y:0", "int32", [])}
    assert request_for(tmp_path, inputs) == {"image_bytes": [{"b64": ""}], 'é"\\\n': 0}


def test_request_without_inputs(tmp_path):
    assert request_for(tmp_path, {}) == {}


def test_reference_types_lose_their_suffix(tmp_path):
    outputs = {"w": tensor_info("w:0", "float32_ref", [])}
    write_saved_model(tmp_path, meta_graph(signatures={"s": signature({}, outputs)}))
    assert cat(tmp_path, "signatures/s/outputs/w/dtype") == "float32\n"


def bindings(model):
    return {key: (value["method_name"].split("/")[-1],
                  *({name: info["name"] for name, info in value[side].items()}
                    for side in ("inputs", "outputs")))
            for key, value in summary(model)["meta_graphs"]["untagged"]["signatures"].items()}


def test_session_bundle_written_by_tensorflow():
    assert bindings(FIXTURES / "session-bundle") == {
        "serving_default": ("regress", {"inputs": "input:0"}, {"outputs": "output:0"}),
        "serving_default_from_named": ("predict", {"x": "input:0"}, {"y": "output:0"})}


def test_session_bundle_takes_types_from_its_nodes():
    for file, content in (("dtype", "float32\n"), ("shape", "[-1,12]\n")):
        assert cat(FIXTURES / "session-bundle", f"signatures/serving_default/inputs/inputs/{file}") == content


def test_session_bundle_with_a_named_classification(tmp_path):
    fields = b"".join(wire.delimited(number, wire.delimited(1, name))
                      for number, name in enumerate(["in:0", "classes:0", "scores:0"], 1))
    signatures = wire.mapping(2, {"sort": wire.delimited(2, fields)})
    (tmp_path / "export.meta").write_bytes(meta_graph(graph_def([placeholder("in")]), tags=[], collections={
        "serving_signatures": any_list("tensorflow.serving.Signatures", signatures)}))
    assert bindings(tmp_path) == {
        "sort": ("classify", {"inputs": "in:0"}, {"classes": "classes:0", "scores": "scores:0"})}
    assert ls(tmp_path, "signatures") == ["sort"]


def test_serving_graph_of_a_session_bundle_replaces_the_other(tmp_path):
    served = any_list("tensorflow.GraphDef", graph_def([node("served", "NoOp")]))
    (tmp_path / "export.meta").write_bytes(
        meta_graph(graph_def([node("trained", "NoOp")]), collections={"serving_graph": served}))
    assert [row["name"] for row in parse_tsv(cat(tmp_path, "graph/nodes.tsv"))] == ["served"]
