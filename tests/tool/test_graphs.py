"""The files in meta_graphs/TAGS/."""
import numpy as np
import pytest

from support.dtypes import DTYPES
from support.fixtures import FIXTURES
from support.graph import (attr_bool, attr_float, attr_function, attr_int, attr_list, attr_shape, attr_string,
                           attr_type, const, function, graph_def, node, placeholder, variable)
from support.programs import smtool
from support.saved_model import (any_list, asset_file_def, bytes_list, float_list, int64_list, meta_graph,
                                 node_list, saver_def, variable_def, write_saved_model)
from support.tensor import tensor
from support.tree_reading import cat, cat_array, ls, parse_tsv, summary

BODY = function("double", [const("two", 2.0), node("mul", "Mul", ["x", "two:output:0"])],
                inputs={"x": "float32", "table": "resource"}, outputs={"y": "float32"},
                returns={"y": "mul:z:0"})
GRAPH = graph_def([
    placeholder("x", "float32", [-1, 3]),
    const("dense/kernel", np.float32([1, 2, 3])),
    node("dense", "Mul", ["x", "dense/kernel:0"], device="/gpu:0"),
    node("guard", "MyCustomOp", ["x"]),
    node("out", "PartitionedCall", ["dense", "^guard"], f=attr_function("double")),
], [BODY])


@pytest.fixture
def model(tmp_path):
    return write_saved_model(tmp_path, meta_graph(GRAPH, tags=["serve", "gpu"]))


def write_graph(tmp_path, *nodes):
    (tmp_path / "graph.pb").write_bytes(graph_def(nodes))
    return tmp_path / "graph.pb"


def test_tags_and_version(model):
    assert cat(model, "meta_graphs/gpu+serve/tags") == "gpu\nserve\n"
    assert cat(model, "meta_graphs/gpu+serve/tensorflow_version") == "2.18.0\n"


@pytest.mark.parametrize("sets, default", [
    ([["train"], ["serve", "tpu"], ["serve"]], "serve"),
    ([["train"], ["serve", "tpu"], ["gpu", "serve"]], "serve+tpu"), ([["train"], ["eval"]], "train")])
def test_default_meta_graph(tmp_path, sets, default):
    write_saved_model(tmp_path, *(meta_graph(tags=tags) for tags in sets))
    assert summary(tmp_path)["default_meta_graph"] == default


def test_ops_count_functions_too(model):
    assert {row["op"]: row["count"] for row in parse_tsv(cat(model, "graph/ops.tsv"))} == {
        "Const": "2", "Mul": "2", "MyCustomOp": "1", "PartitionedCall": "1", "Placeholder": "1"}


def test_nodes_table(model):
    assert cat(model, "graph/nodes.tsv").splitlines() == [
        "function\tname\top\tinputs\tdevice",
        "-\tx\tPlaceholder\t-\t-",
        "-\tdense/kernel\tConst\t-\t-",
        "-\tdense\tMul\tx,dense/kernel:0\t/gpu:0",
        "-\tguard\tMyCustomOp\tx\t-",
        "-\tout\tPartitionedCall\tdense,^guard\t-",
        "double\ttwo\tConst\t-\t-",
        "double\tmul\tMul\tx,two:output:0\t-"]


def test_endpoints(model):
    assert cat(model, "graph/endpoints.tsv").splitlines() == [
        "kind\tname\top\tdtype\tshape", "input\tx\tPlaceholder\tfloat32\t[-1,3]",
        "likely_output\tout\tPartitionedCall\t-\tunknown"]


@pytest.mark.parametrize("name, outputs", [
    ("tf1-add-accumulate", {"c"}), ("keras2-saved-model", {"StatefulPartitionedCall"}),
    ("tf1-tag-sets", {"output"})])
def test_savers_and_initializers_are_no_outputs(name, outputs):
    rows = parse_tsv(cat(FIXTURES / name, "graph/endpoints.tsv"))
    assert {row["name"] for row in rows if row["kind"] == "likely_output"} == outputs


def test_training_graph_shows_only_its_input_and_loss():
    rows = parse_tsv(cat(FIXTURES / "tf1-adam-run", "graph/endpoints.tsv"))
    assert [(row["kind"], row["name"]) for row in rows] == [("input", "input"), ("likely_output", "Sum")]


def test_scopes_are_directories(model):
    assert ls(model, "graph/nodes", "-R") == [
        "dense", "dense.pbtxt", "dense/kernel.pbtxt", "guard.pbtxt", "out.pbtxt", "x.pbtxt"]


def test_clashing_node_names_stay_apart(tmp_path):
    path = write_graph(tmp_path, node("a", "First"), node("a", "Second"), node("a.pbtxt/b", "Third"),
                       node("../c", "Fourth"))
    files = [name for name in ls(path, "graph/nodes", "-R") if name.endswith(".pbtxt")]
    assert sorted(cat(path, f"graph/nodes/{name}").split('"')[3] for name in files) == [
        "First", "Fourth", "Second", "Third"]


def test_node_in_text_format(tmp_path):
    path = write_graph(tmp_path, node(
        "n", "Op", ["a", "^b"], device="/cpu:0", a=attr_string(b'\xff"\n'), b=attr_int(-1), c=attr_float(0.1),
        d=attr_bool(False), e=attr_type("float32_ref"), f=attr_shape([]),
        g=attr_list(attr_int(1), attr_int(2)), h=attr_function("f", T=attr_type("int32"))))
    values = [r's: "\377\"\n"', "i: -1", "f: 0.1", "b: false", "type: DT_FLOAT_REF", "shape { }",
              "list { i: 1 i: 2 }", 'func { name: "f" attr { key: "T" value { type: DT_INT32 } } }']
    attributes = (f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in zip("abcdefgh", values))
    assert cat(path, "graph/nodes/n.pbtxt").split() == (
        f'name: "n" op: "Op" input: "a" input: "^b" device: "/cpu:0" {" ".join(attributes)}').split()


@pytest.mark.parametrize("encoding", ["content", "packed", "unpacked"])
def test_large_values_are_elided(tmp_path, encoding):
    path = write_graph(tmp_path, const("c", np.arange(20_000, dtype="f4"), encoding))
    text = cat(path, "graph/nodes/c.pbtxt")
    assert "size: 20000" in text and len(text) < 10_000


def test_functions(model):
    assert cat(model, "graph/functions/double/arguments.tsv").splitlines() == [
        "kind\tname\tdtype", "input\tx\tfloat32", "input\ttable\tresource", "output\ty\tfloat32"]
    assert ls(model, "graph/functions/double/nodes") == ["mul.pbtxt", "two.pbtxt"]
    assert 'op: "Mul"' in cat(model, "graph/functions/double/nodes/mul.pbtxt")


def test_frozen_tensors_are_the_constants_outside_functions(model):
    assert [row["key"] for row in parse_tsv(cat(model, "variables.tsv"))] == ["dense/kernel"]
    for path in ("npy/dense/kernel.npy", "by-name/dense/kernel/value.npy",
                 "graph/constants/dense/kernel/value.npy"):
        assert cat_array(model, path).tolist() == [1, 2, 3]


def test_constants_are_not_the_tensors_of_a_model_with_variables(tmp_path):
    graph = graph_def([const("c", 5), variable("w", "int64", [])])
    write_saved_model(tmp_path, meta_graph(graph, saver=saver_def()), variables={"w": 1})
    assert ls(tmp_path, "variables") == ["w"]
    assert cat_array(tmp_path, "graph/constants/c/value.npy") == 5


@pytest.mark.parametrize("encoding", ["content", "packed", "unpacked"])
def test_constants_of_every_dtype(tmp_path, encoding):
    values = {name: tensor(np.array([[0, 1, -2], [100, -128, 7]]).astype(dtype.storage), name)
              for name, dtype in DTYPES.items() if dtype.storage != "O"}
    values["string"] = tensor([b"a", b"", b"\0\xff" * 100])
    path = write_graph(tmp_path, *(const(name, value, encoding) for name, value in values.items()))
    for name, value in values.items():
        assert smtool("cat", path, f"graph/constants/{name}/value.raw").data == value.raw, name


@pytest.mark.parametrize("given, expected", [
    (np.int32([1, -2]), [1, -2, -2, -2]), (np.float32([]), [0] * 4), (np.float16([1.5]), [1.5] * 4),
    (np.complex64([1j, 2 + 3j]), [1j] + [2 + 3j] * 3), ([b"a", b"bc"], [b"a"] + [b"bc"] * 3),
    (tensor([], "string"), [b""] * 4), (np.int64(range(6)), [0, 1, 2, 3]), ([False, True], [0, 1, 1, 1])])
@pytest.mark.parametrize("encoding", ["packed", "unpacked"])
def test_last_value_fills_a_constant(tmp_path, given, expected, encoding):
    path = write_graph(tmp_path, const("c", given, encoding, shape=[2, 2]))
    assert cat_array(path, "npy/c.npy").ravel().tolist() == expected


def test_constant_of_the_wrong_size_is_an_error_of_its_own(tmp_path):
    path = write_graph(tmp_path, const("short", np.float32([1]), shape=[4]), const("sound", 1))
    assert smtool("cat", path, "variables/short/value.raw", status=1).data == b""
    assert "tensor short" in smtool("check", path, status=1).stdout
    assert cat_array(path, "npy/sound.npy") == 1


def test_collections(tmp_path):
    write_saved_model(tmp_path, meta_graph(collections={
        "nodes": node_list("a:0", "b"), "integers": int64_list(-1, 2 ** 40), "floats": float_list(0.5, -2),
        "variables": bytes_list(variable_def("w"), variable_def("b")), "bytes": bytes_list(b"a\nb", b"\xff"),
        "any": any_list("tensorflow.AssetFileDef", asset_file_def("x"), asset_file_def("y")), "empty": b""}))
    lines = {key: cat(tmp_path, f"graph/collections/{key}").splitlines()
             for key in ls(tmp_path, "graph/collections")}
    assert ['"x"' in line for line in lines.pop("any")] == [True, False]
    assert list(map(float, lines.pop("floats"))) == [0.5, -2]
    assert lines == {"nodes": ["a:0", "b"], "integers": ["-1", str(2 ** 40)], "variables": ["w:0", "b:0"],
                     "bytes": [r"a\nb", r"\xff"], "empty": []}


def test_exact_bytes(model):
    assert smtool("cat", model, "graph/graph.pb").data == GRAPH
    assert smtool("cat", model, "graph/meta_graph.pb").data == meta_graph(GRAPH, tags=["serve", "gpu"])
    frozen = FIXTURES / "frozen/model.pb"
    assert smtool("cat", frozen, "graph/graph.pb").data == frozen.read_bytes()


def test_damaged_node_leaves_the_rest_of_the_model(tmp_path):
    graph = graph_def([placeholder("x"), b"\x0a\x7fcut short"])
    write_saved_model(tmp_path, meta_graph(graph, saver=saver_def()), variables={"w": 1})
    assert "saved_model.pb" in cat(tmp_path, "problems.txt")
    assert "saved_model.pb" in smtool("cat", tmp_path, "graph/ops.tsv", status=1).stderr
    assert cat_array(tmp_path, "npy/w.npy") == 1
