"""TFLite models: the converter's own, and crafted ones."""
import json
import zipfile

import numpy as np
import pytest

from support import tflite
from support.archives import write, zip_of
from support.converted import require_recorded_graph, require_recorded_tensors, summary_line, table
from support.findings import check, codes, expect
from support.fixtures import FIXTURES
from support.programs import smtool
from support.tflite import channels, tensor
from support.tree_reading import cat, cat_array, ls, parse_tsv

MODELS = FIXTURES / "tflite"
PRECISIONS = {
    "float32": "float", "outside": "float", "sparse": "float", "flow": "float",
    "float16": "float16", "sparse-float16": "float16",
    "dynamic": "dynamic-range: int8 weights, float activations",
    "int8": "full-integer: int8 weights, int8 activations",
    "int16": "full-integer: int8 weights, int16 activations, float inputs or outputs",
    "fallback": "integer with float fallback: int8 weights, int8 activations; float in SIN",
}
PAIR = np.float32([1, 2])


@pytest.fixture
def craft(tmp_path):
    return lambda *subgraphs, **parts: write(tmp_path / "m", tflite.model(*subgraphs, **parts))


@pytest.mark.parametrize("name", PRECISIONS)
def test_fixtures_read_as_the_interpreter_reads_them(name):
    model = MODELS / f"{name}.tflite"
    require_recorded_tensors(model)
    require_recorded_graph(model)
    assert summary_line(model, "Precision") == PRECISIONS[name]
    assert codes(check(model, status=0)) == ({"flex_op"} if name == "flow" else set())


def test_looking_up_a_quantized_embedding_is_no_integer_arithmetic(craft):
    gather, scales = 36, channels([1], [0])
    tensors = [tensor("table", "int8", [1], b"\1", quantization=scales),
               tensor("rows", "int8", [1], quantization=scales)]
    assert summary_line(craft(tensors, ops=[gather], results=[1]), "Precision").startswith("dynamic-range")


def test_only_floats_and_quantized_numbers_are_weights():
    rows = table(MODELS / "int8.tflite", "shapes.tsv").values()
    assert sorted((row["role"], row["dtype"]) for row in rows) == [
        ("other", "int32"), *[("weight", "int32")] * 3, *[("weight", "int8")] * 3]


def test_subgraphs_are_functions():
    model = MODELS / "flow.tflite"
    node = table(model, "graph/nodes.tsv", "op")["MUL"]
    assert (node["function"], node["inputs"]) == ("while_body", "while_body_arg1,while/mul/y")
    assert [(row["kind"], row["op"]) for row in table(model, "graph/endpoints.tsv", "name").values()] == [
        ("input", "-"), ("output", "GATHER")]
    assert summary_line(model, "Flex ops") == "FlexErf"
    assert json.loads(cat(model, "metadata.json"))["converter"]["tensorflow_version"] == "2.18.0"


def test_names_that_are_empty_shared_or_too_long_get_a_number(craft):
    names = ["", "twice", "once", "a;" * 9000]
    model = craft([tensor(name, "float32", [2], PAIR) for name in names] + [tensor("once", "float32", [2])],
                  [tensor("twice", "float32", [2], PAIR)])
    empty, long, *others = sorted(table(model, "variables.tsv", "key"))
    assert [empty, *others] == ["#0.0", "once", "twice#0.1", "twice#1.0"]
    assert long.startswith("a;a;") and long.endswith("#0.3")


def test_ops_are_named_by_the_larger_code(craft):
    model = craft([tensor("x", "float32", [2])], ops=[3, 150, 900, "Mine"])
    assert set(table(model, "graph/ops.tsv", "op")) == {"CONV_2D", "GELU", "BUILTIN_900", "Mine"}
    assert summary_line(model, "Custom ops") == "Mine"
    custom, newer = check(model, status=0)
    expect([custom], "note", "unknown_op", "Mine")
    expect([newer], "note", "unknown_op", "BUILTIN_900")


@pytest.mark.parametrize("stored, values", [(b"\x2f\x08", [-1, 2, -8]), (b"\x3e", [-2])])
def test_int4_is_unpacked(craft, stored, values):
    model = craft([tensor("w", "int4", [len(values)], stored, quantization=channels([0.5], [1]))])
    assert cat_array(model, "npy/w.npy").tolist() == values
    assert cat_array(model, "dequantized/w.npy").tolist() == [(value - 1) / 2 for value in values]


def test_scales_by_tensor_and_by_channel(craft):
    model = craft([tensor("x", "uint8", [1], quantization=channels([0.25], [128])),
                   tensor("kernel", "int8", [2, 2], b"\1\2\3\4", quantization=channels([1, 0.1], [0, -2], 1)),
                   tensor("old_bias", "int32", [2], np.int32([1, 1]), quantization=channels([2, 3], [0], 3)),
                   tensor("old_float", "float32", [2], PAIR, quantization=channels([2], [0])),
                   tensor("old_shape", "int32", [1], np.int32([1]), quantization=channels([0], [0]))],
                  inputs=[0])
    assert cat(model, "quantization.tsv") == (
        "path\taxis\tscale\tzero_point\nkernel\t1\t1,0.1\t0,-2\nold_bias\t0\t2,3\t0,0\n")
    assert ls(model, "dequantized") == ["kernel.npy", "old_bias.npy"]
    np.testing.assert_allclose(cat_array(model, "dequantized/kernel.npy"), [[1, 0.4], [3, 0.6]], rtol=1e-6)
    assert cat(model, "signatures/main/inputs/x/zero_point") == "128\n"


def test_scales_that_do_not_fit_are_not_applied(craft):
    model = craft([tensor("w", "int8", [1, 2], b"\1\2", quantization=channels([1, 2, 3], [0, 0, 0], 1))])
    expect(check(model, status=0), "warning", "unknown_quantization", "tensor w")
    assert cat_array(model, "npy/w.npy").tolist() == [[1, 2]]
    assert "dequantized" not in ls(model)


def test_blocks_external_buffers_and_the_description(tmp_path):
    model = write(tmp_path / "model", tflite.rare_parts())
    assert cat_array(model, "dequantized/blocks.npy").tolist() == [[1, 2, -16, -2], [3.5, 0, -16, -28]]
    assert list(table(model, "quantization.tsv")["blocks"].values())[1:] == ["1/2", "variables/scales", "0"]
    assert table(model, "shapes.tsv")["scales"]["role"] == "other"
    assert cat(model, "variables/far/value.raw") == "TF"
    assert json.loads(cat(model, "metadata.json"))["model"] == {
        "name": "net", "inputs": [{"name": "image", "mean": [0.5], "std": [2]}],
        "outputs": [{"name": "scores", "files": ["labels.txt"]}]}


@pytest.mark.parametrize("file, id, phrase", [
    ("absent", 7, "absent is missing"), ("../m", 7, "outside its folder"), ("m", 8, "not listed")])
def test_an_external_buffer_that_cannot_be_had(craft, file, id, phrase):
    model = craft([tensor("far", "int8", [2], external=id), tensor("near", "float32", [2], PAIR)],
                  more=tflite.external_buffers(file, {7: (0, 2)}))
    assert phrase in smtool("cat", model, "npy/far.npy", status=1).stderr
    assert cat_array(model, "npy/near.npy").tolist() == [1, 2]


def test_packed_files_are_assets_and_their_loss_is_noticed(tmp_path):
    described = tflite.description("net", 0, "labels.txt")
    bare = tflite.model([tensor("w", "float32", [2], PAIR)], metadata=described)
    model = write(tmp_path / "m", bare + zip_of({"labels.txt": b"cat\ndog\n", "../up": b""}))
    assert ls(model, "assets") == ["labels.txt"]
    assert cat(model, "assets/labels.txt") == "cat\ndog\n"
    assert check(model, status=0) == []
    write(model, model.read_bytes()[:-30])
    expect(check(model, status=1), "error", "damaged", model, "cut")
    assert cat(model, "assets/labels.txt") == "cat\ndog\n"
    expect(check(write(model, bare), status=0), "warning", "missing_asset", "labels.txt")


def test_a_buffer_may_be_too_long_but_not_too_short(craft):
    model = craft([tensor("long", "float32", [1], PAIR), tensor("short", "float32", [3], PAIR)])
    findings = check(model, status=1)
    expect(findings, "warning", "surplus_bytes", "tensor long has 8 bytes")
    expect(findings, "error", "damaged", "tensor short has 8 bytes, but its shape needs 12")
    assert cat_array(model, "npy/long.npy").tolist() == [1]


@pytest.mark.parametrize("count, bounds", [(3, [16, 17, 18]), (2, [16, 18, 17]), (2, [16, 17, 19])])
def test_strings_must_fit_their_buffer(craft, count, bounds):
    model = craft([tensor("words", "string", [2], np.int32([count, *bounds]).tobytes() + b"ab")])
    expect(check(model, status=1), "error", "damaged", "words")


def test_a_cut_in_the_data_spares_the_graph_and_the_other_tensors(tmp_path):
    whole = MODELS / "outside.tflite"
    content = whole.read_bytes()
    values = {file: smtool("cat", whole, file).data
              for file in (f"variables/{path}/value.raw" for path in table(whole, "shapes.tsv"))}
    last = max(values, key=lambda file: content.rindex(values[file]))
    size = content.rindex(values.pop(last)) + 1
    model = write(tmp_path / "m", content[:size])
    expect(check(model, status=1), "error", "short_shard", model, f"holds {size} of")
    assert cat(model, "graph/ops.tsv") == cat(whole, "graph/ops.tsv")
    assert smtool("cat", model, *values).data == b"".join(values.values())
    smtool("cat", model, last, status=1)


def test_a_cut_before_the_graph_is_explained(tmp_path):
    model = write(tmp_path / "m", (MODELS / "float32.tflite").read_bytes()[:3000])
    assert f"{model} is cut short, or has a wrong offset: it holds 3000 of" in smtool(
        "info", model, status=2).stderr


def test_a_later_schema_is_refused(craft):
    assert "version 4 of TFLite's schema" in smtool("info", craft([], more={0: 4}), status=2).stderr


def test_an_omitted_input_is_a_plain_dash(craft):
    model = craft([tensor("w", "float32", [2], PAIR)], ops=[9])
    assert [row["inputs"] for row in parse_tsv(cat(model, "graph/nodes.tsv"))] == ["w,-"]


def test_packed_files_are_limited_as_other_assets_are(tmp_path):
    packed = zip_of({str(number): b"" for number in range(100_001)}, zipfile.ZIP_STORED)
    model = write(tmp_path / "m", tflite.model([tensor("w", "float32", [2], PAIR)]) + packed)
    assert "100000 assets" in smtool("check", model, status=1).stdout
