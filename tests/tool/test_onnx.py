"""ONNX models: those of the onnx package and of ONNX Runtime's quantizer, and crafted ones."""
import json
import shutil

import numpy as np
import pytest

from support import onnx, wire
from support.archives import write, zip_of
from support.converted import require_recorded_graph, require_recorded_tensors, summary_line, table
from support.findings import check, codes, expect
from support.fixtures import FIXTURES
from support.onnx import header, node, port, tensor
from support.programs import smtool
from support.tree_reading import cat, cat_array, ls, summary

MODELS = FIXTURES / "onnx"
PRECISIONS = {
    "float32": "float", "external": "float", "flow": "float", "types": "float",
    "dynamic": "dynamic-range: int8 weights",
    "qdq": "quantized weights and activations: int8 weights",
    "qlinear": "quantized weights and activations: int8 weights",
    "blocks": "quantized weights, float activations: int4 weights",
}
PAIR = np.float32([1, 2])
QUANTIZED = [tensor("w", np.int8([[1, 2], [3, 4]])), tensor("one", np.float32(0.5)), tensor("two", PAIR),
             tensor("zero", np.int8(1))]
HALVES = [[0, 0.5], [1, 1.5]]


@pytest.fixture
def craft(tmp_path):
    return lambda *parts, **named: write(tmp_path / "m", onnx.model(*parts, **named))


@pytest.mark.parametrize("name", PRECISIONS)
def test_fixtures_read_as_onnx_reads_them(name):
    model = MODELS / f"{name}.onnx"
    require_recorded_tensors(model)
    require_recorded_graph(model)
    assert summary_line(model, "Precision") == PRECISIONS[name]
    assert codes(check(model, status=0)) == ({"unknown_op"} if name == "qlinear" else set())


def test_each_type_has_its_name():
    for key, row in table(MODELS / "types.onnx", "variables.tsv", "key").items():
        name = key.partition("/")[2]
        assert row["dtype"].replace("_", "").startswith({"double": "float64"}.get(name, name))


@pytest.mark.parametrize("name, count", [("dynamic", 3), ("qdq", 5), ("qlinear", 5)])
def test_dequantized_weights_are_within_a_step_of_the_originals(name, count):
    model = MODELS / f"{name}.onnx"
    rows = table(model, "quantization.tsv")
    assert len(rows) == count
    for path, row in rows.items():
        original = cat_array(MODELS / "float32.onnx", f"npy/{path.removesuffix('_quantized')}.npy")
        # This quantizer turns the Gemm into a MatMul.
        original = original.T if (name, path) == ("dynamic", "head.weight_quantized") else original
        step = max(map(float, row["scale"].split(",")))
        np.testing.assert_allclose(cat_array(model, f"dequantized/{path}.npy"), original, atol=0.51 * step)
    assert sum(row["role"] == "weight" for row in table(model, "shapes.tsv").values()) == 5


def test_subgraphs_functions_and_metadata():
    model = MODELS / "flow.onnx"
    assert [row["function"] for row in table(model, "graph/nodes.tsv", "name").values()] == [
        "-", "-", "Twice", "choose/else_branch", "choose/then_branch"]
    assert cat_array(model, "graph/constants/choose/then_branch/shift/value.npy").tolist() == [1.5, -2.5]
    assert table(model, "graph/endpoints.tsv", "name")["y"]["op"] == "If"
    assert json.loads(cat(model, "metadata.json")) == {
        "opsets": {"ai.onnx": 21, "local": 1}, "metadata_props": {"labels": "cat,dog"}, "ir_version": 10,
        "producer_name": "fixtures", "producer_version": "1"}


@pytest.mark.parametrize("nodes, expected", [
    ([node("DequantizeLinear", ["w", "two"], "y")], [[1, 4], [3, 8]]),
    ([node("DequantizeLinear", ["w", "two"], "y", axis=-2)], [[1, 2], [6, 8]]),
    ([node("Gather", ["w", "x"], "g"), node("DequantizeLinear", ["g", "one", "zero"], "y")], HALVES),
    ([node("QLinearConcat", ["x", "x", "x", "x", "x", "w", "one", "zero"], "y")], HALVES),
    ([node("DequantizeLinear", ["w", "x"], "y")], None),
    ([node("DequantizeLinear", ["w", "one", "x"], "y")], None),
    ([node("DequantizeLinear", ["w", "one"], "y"), node("DequantizeLinear", ["w", "two"], "z")], None),
    ([node("Transpose", ["w"], "t"), node("DequantizeLinear", ["t", "two"], "y")], None),
    ([node("MatMulNBits", ["x", "w", "two"], "y")], None),
])
def test_a_weight_is_dequantized_only_if_its_scales_are_certain(craft, nodes, expected):
    model = craft(QUANTIZED, nodes)
    assert table(model, "shapes.tsv")["w"]["role"] == "weight"
    if expected:
        assert cat_array(model, "dequantized/w.npy").tolist() == expected
    else:
        assert "dequantized" not in ls(model)
        assert "only as stored" in summary_line(model, "Precision")


def test_quantized_inputs_and_outputs(craft):
    nodes = [node("DequantizeLinear", ["x", "one", "zero"], "real"),
             node("QuantizeLinear", ["real", "one"], "y")]
    model = craft(QUANTIZED, nodes, [port("x", "int8")], [port("y", "uint8")])
    assert [cat(model, f"signatures/main/{end}/{file}") for end in ("inputs/x", "outputs/y")
            for file in ("scale", "zero_point")] == ["0.5\n", "1\n", "0.5\n", "0\n"]


def test_typed_values_may_come_singly_and_in_runs(craft):
    numbers = np.random.default_rng(1).integers(-1 << 63, 1 << 63, 40_000) >> np.arange(40_000) % 64
    listed = numbers.tolist()
    fields = (wire.packed(onnx.INT64_DATA, listed[:5000]) + wire.integer(onnx.INT64_DATA, listed[5000])
              + wire.packed(onnx.INT64_DATA, listed[5001:]))
    floats = wire.float32(onnx.FLOAT_DATA, 1) + wire.float32(onnx.FLOAT_DATA, 2)
    model = craft([header("n", "int64", [200, 200]) + fields, header("f", "float32", [2]) + floats])
    np.testing.assert_array_equal(cat_array(model, "npy/n.npy"), numbers.reshape(200, 200))
    assert cat_array(model, "npy/f.npy").tolist() == [1, 2]


@pytest.mark.parametrize("indexes", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializers_are_made_dense(craft, indexes):
    model = craft(more=onnx.sparse("w", [2, 3], PAIR, indexes))
    assert cat_array(model, "npy/w.npy").tolist() == [[0, 1, 0], [0, 0, 2]]


@pytest.mark.parametrize("field", [
    wire.delimited(5, header("w", "int32", [2]) + values) for values in (
        b"", wire.packed(onnx.INT32_DATA, [1]), wire.packed(onnx.INT32_DATA, [1, 2, 3]),
        wire.delimited(onnx.RAW_DATA, bytes(7)), onnx.external(offset=0),
        onnx.external(location="m", offset="x"))
] + [onnx.sparse("w", [4], PAIR, [1, 4]), onnx.sparse("w", [4], PAIR, [1])])
def test_values_that_do_not_fit_spoil_only_their_tensor(craft, field):
    model = craft([tensor("sound", PAIR)], more=field)
    expect(check(model, status=1), "error", "damaged", "tensor w ")
    smtool("cat", model, "npy/w.npy", status=1)
    assert cat_array(model, "npy/sound.npy").tolist() == [1, 2]


@pytest.mark.parametrize("location", ["data/w", "./data/w", "data\\w"])
def test_external_data_in_a_folder_and_in_an_archive(tmp_path, location):
    files = {"m.onnx": onnx.model([header("w", "float32", [1]) + onnx.external(location=location, offset=4)]),
             "data/w": PAIR.tobytes()}
    for name, content in files.items():
        write(tmp_path / "folder" / name, content)
    for model in tmp_path / "folder", write(tmp_path / "m.zip", zip_of(files)):
        assert cat_array(model, "npy/w.npy").tolist() == [2]


def test_external_data_stays_inside_the_folder(tmp_path):
    outside = write(tmp_path / "w", PAIR.tobytes())
    for location in "../w", str(outside):
        content = onnx.model([header("w", "float32", [2]) + onnx.external(location=location)])
        model = write(tmp_path / "folder/m", content)
        assert "outside its folder" in smtool("cat", model, "npy/w.npy", status=1).stderr


def test_missing_and_cut_external_data(tmp_path):
    model = shutil.copy(MODELS / "external.onnx", tmp_path)
    expect(check(model, status=1), "error", "missing_shard", "external.data is missing")
    assert "tensor wide.weight cannot be read" in cat(model, "problems.txt")
    assert cat_array(model, "npy/stem.bias.npy").shape == (4,)
    write(tmp_path / "external.data", (MODELS / "external.data").read_bytes()[:200])
    expect(check(model, status=1), "error", "short_shard", "holds 200 of")
    assert cat_array(model, "npy/stem.weight.npy").shape == (4, 3, 2, 2)


def test_a_cut_file_keeps_what_came_before(tmp_path):
    whole = MODELS / "float32.onnx"
    model = write(tmp_path / "m", whole.read_bytes()[:700])
    expect(check(model, status=1), "error", "short_shard", model, "holds 700 of")
    assert cat(model, "text/stem.weight.txt") == cat(whole, "text/stem.weight.txt")
    smtool("cat", model, "npy/wide.weight.npy", status=1)
    smtool("cat", model, "export/weights.safetensors", status=1)


def test_a_cut_after_the_graph_shows_in_the_missing_opset(tmp_path):
    expect(check(write(tmp_path / "m", onnx.model()[:-4]), status=1), "error", "damaged", "no opset")


def test_a_value_that_nothing_defines(craft):
    expect(check(craft(nodes=[node("Relu", ["lost"], "y")]), status=1), "error", "undefined_value", "lost")


def test_infinity_is_allowed_in_bounds_and_masks(craft):
    mask = np.triu(np.full((3, 3), -np.inf, np.float32), 1)
    model = craft([tensor("mask", mask), tensor("bound", np.float32([np.inf])), tensor("bias", mask[0]),
                   tensor("kernel", mask + 1), tensor("gain", np.float32(np.nan))])
    assert [(finding["code"], finding["tensor"]) for finding in check(model, status=0)] == [
        ("not_finite", name) for name in ("bias", "gain", "kernel")]


@pytest.mark.parametrize("file", ["frozen/model.pb", "no-variables/saved_model.pb"])
def test_tensorflow_is_not_taken_for_onnx(tmp_path, file):
    assert summary(shutil.copy(FIXTURES / file, tmp_path / "m.onnx"))["format"] != "onnx"


def in_a_branch(values):
    branch = wire.delimited(1, "then_branch") + wire.delimited(6, wire.delimited(5, tensor("w", values)))
    return node("If", ["k"], "y") + wire.delimited(5, branch)


def in_an_attribute(values):
    floats = b"".join(wire.float32(7, value) for value in values)
    attribute = wire.delimited(1, "w") + floats
    return node("LinearRegressor", ["k"], "y", "ai.onnx.ml") + wire.delimited(5, attribute)


def in_a_packed_list(values):
    floats = wire.delimited(1, "value_floats") + wire.delimited(7, values.tobytes())
    return node("Constant", [], "y") + wire.delimited(5, floats)


@pytest.mark.parametrize("holder, key", [
    (in_a_branch, "y/then_branch/w"), (in_an_attribute, "y/w"), (in_a_packed_list, "y/value_floats")])
def test_weights_outside_the_main_graph_are_checked_and_compared(tmp_path, holder, key):
    def ending_in(last):
        nodes = [holder(np.float32([3, 4, 5, last]))]
        return write(tmp_path / str(last), onnx.model([tensor("k", PAIR)], nodes))

    a, b = ending_in(6), ending_in(7)
    assert check(ending_in(np.inf), status=0) == []
    expect(check(ending_in(np.nan), status=0), "warning", "not_finite", key, "1 NaN")
    path = f"graph/constants/{key}"
    assert cat_array(a, f"{path}/value.npy").tolist() == [3, 4, 5, 6]
    assert list(table(a, "shapes.tsv")) == ["k"]
    for command in (["diff"], ["diff", "--match", "name"], ["diff", "--match", "content"], ["match"]):
        smtool(*command, a, a)
        assert path in smtool(*command, a, b, status=1).stdout


INNER = "graph/constants/if/then_branch/w"


def weights_in(model, name="weights.npz"):
    return {key: value.tolist() for key, value in cat_array(model, f"export/{name}").items()}


def test_weights_in_subgraphs_are_weights_everywhere(tmp_path):
    models = [write(tmp_path / f"{step}.onnx", onnx.model([tensor("top", PAIR)],
                                                          [onnx.branch("if", [tensor("w", PAIR * step)])]))
              for step in (1, 2)]
    expected = {"top": [1, 2], INNER: [2, 4]}
    assert weights_in(models[1]) == weights_in(models[1], "variables.npz") == expected
    smtool("edit", "--weights", models[1], tmp_path / "copy.npz")
    assert weights_in(tmp_path / "copy.npz", "variables.npz") == expected
    assert json.loads(smtool("history", "--json", *models).data)["largest_drift"]["name"] == INNER


@pytest.mark.parametrize("inner", [(), (0,), (1, 3), (0, 1, 3)])
def test_a_subgraph_dequantizes_its_own_constants_and_those_around_it(craft, inner):
    dequantize = node("DequantizeLinear", ["w", "one", "zero"], "real")
    model = craft([QUANTIZED[n] for n in (0, 1, 3) if n not in inner],
                  [onnx.branch("if", [QUANTIZED[n] for n in inner], [dequantize])])
    assert list(weights_in(model).values()) == [HALVES]


def scaled_result(op):
    """As ONNX Runtime's dynamic quantizer writes it."""
    return [node(op, ["rows", "v", "zero", "zero"], "sum"), node("Cast", ["sum"], "cast"),
            node("Mul", ["one", "quarter"], "scale"), node("Mul", ["cast", "scale"], "y")]


@pytest.mark.parametrize("consumer", [
    scaled_result("MatMulInteger"), scaled_result("ConvInteger"),
    [node("QLinearConv", ["rows", "one", "zero", "v", "quarter", "zero", "one", "zero"], "y")],
], ids=["MatMulInteger", "ConvInteger", "QLinearConv"])
def test_an_embedding_that_feeds_an_integer_op_keeps_its_scale(craft, consumer):
    tensors = [QUANTIZED[0], QUANTIZED[1], QUANTIZED[3], tensor("v", np.int8([[5, 9]])),
               tensor("quarter", np.float32(0.25))]
    lookup = [node("Gather", ["w", "ids"], "found"), node("Transpose", ["found"], "rows")]
    assert weights_in(craft(tensors, lookup + consumer)) == {"w": HALVES, "v": [[1, 2]]}


def test_integers_of_unknown_scale_are_not_exported_or_parted_from_it(craft, tmp_path):
    model = craft([tensor("w", np.uint8([[1, 2]])), tensor("scales", PAIR)],
                  [node("MatMulNBits", ["x", "w", "scales"], "y", "com.microsoft")])
    assert "cannot undo" in smtool("cat", model, "export/weights.npz", status=1).stderr
    assert "lose its scales" in smtool("edit", "--weights", model, tmp_path / "a.npz", status=2).stderr
    smtool("edit", model, tmp_path / "a.npz")


@pytest.mark.parametrize("nodes, is_weight", [
    ([node("Gather", ["w", "ids"], "rows"), node("Cast", ["rows"], "c"),
      node("Mul", ["c", "one"], "y")], True),
    ([node("Cast", ["w"], "c"), node("MatMul", ["x", "c"], "y")], True),
    ([node("Linear", ["x", "w", "one"], "y", "local")], True),
    ([node("Cast", ["w"], "mask"), node("Mul", ["x", "mask"], "y")], False),
])
def test_nor_are_bytes_that_plain_arithmetic_scales(tmp_path, nodes, is_weight):
    function = wire.delimited(25, wire.delimited(1, "Linear"))
    model = write(tmp_path / "m", onnx.model(QUANTIZED, nodes) + function)
    assert table(model, "shapes.tsv")["w"]["role"] == ("weight" if is_weight else "other")
    smtool("cat", model, "export/weights.npz", status=int(is_weight))


def test_subgraphs_nest_up_to_the_limit(craft):
    def nested(depth):
        return [onnx.branch("if", nodes=nested(depth - 1))] if depth else []

    smtool("info", craft([tensor("w", PAIR)], nested(100)))
    assert "100 subgraphs" in smtool("info", craft([tensor("w", PAIR)], nested(101)), status=2).stderr


def test_nodes_go_up_to_the_limit(craft):
    def of_nodes(count):
        return craft(more=wire.delimited(1, wire.delimited(4, "A")) * count)

    smtool("info", of_nodes(2_000_000))
    assert "2000000" in smtool("info", of_nodes(2_000_001), status=2).stderr
