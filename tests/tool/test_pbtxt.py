"""Protocol buffer text format, as TensorFlow writes it and as people edit it."""
import codecs

import numpy as np
import pytest

from support.fixtures import FIXTURES
from support.programs import smtool
from support.tree_reading import cat, cat_array, ls, summary

PLAIN = 'node {\n  name: "a"\n  op: "Add"\n  input: "x"\n  input: "y"\n}\n'


def write(tmp_path, text):
    path = tmp_path / "graph.pbtxt"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def constant(dtype, size, fields):
    return (f'node {{ name: "c" op: "Const" attr {{ key: "value" value {{ tensor {{ dtype: {dtype} '
            f"tensor_shape {{ dim {{ size: {size} }} }} {fields} }} }} }} }}")


SPELLINGS = {
    "plain": PLAIN,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "bom": codecs.BOM_UTF8 + PLAIN.encode(),
    "comments": "# a graph {\n" * 100 + PLAIN.replace("\n", " # }\n") + "# no newline",
    "colon-before-brace": PLAIN.replace(" {", ": {"),
    "angle-brackets": PLAIN.replace("{", "<").replace("}", ">"),
    "single-quotes": PLAIN.replace('"', "'"),
    "adjacent-strings": PLAIN.replace('"Add"', '"A" \'d\'\n"d"'),
    "separators": 'node{name:"a",op:"Add";input:"x",input:"y"};',
    "lists": 'node: [{name: "a" op: "Add" input: [] input: ["x", "y"]}]',
    "any-order": 'versions { producer: 27 } node { input: "x" op: "Add" input: "y" name: "a" }',
    "unknown-fields": PLAIN.replace("  op", '  later { x: [1, -2.5] y: "}" [a.b/c.D] { z: E } }\n  op'),
    "leading-blank-lines": "\n\n" + PLAIN,
    "indented": "\n" + "".join(f"    {line}\n" for line in PLAIN.splitlines()) + "\n" * 200,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spelling(tmp_path, spelling):
    path = write(tmp_path, SPELLINGS[spelling])
    assert cat(path, "graph/nodes.tsv").splitlines()[1:] == ["-\ta\tAdd\tx,y\t-"]
    assert cat(path, "problems.txt") == ""


@pytest.mark.parametrize("start", ["\n", "\n\n", "\n  ", "\n\t", "\r\n", " ", "\n# comment\n", "\n#\n"])
def test_real_graph_after_white_space(tmp_path, start):
    """A newline is also the first byte of a binary graph."""
    text = (FIXTURES / "frozen-text/model.pbtxt").read_text()
    assert cat(write(tmp_path, start + text), "variables.tsv") == cat(FIXTURES / "frozen", "variables.tsv")


@pytest.mark.parametrize("dtype, fields, expected", [
    ("DT_FLOAT", "float_val: [1e3f, .5, -0.0, 7, 1e-07, 2., 1E+2]",
     np.float32([1e3, .5, -0., 7, 1e-7, 2, 100])),
    ("DT_FLOAT", "float_val: [inf, -inf, Infinity, -Infinity, 1e39]", np.float32([1, -1, 1, -1, 1]) * np.inf),
    ("DT_DOUBLE", "double_val: 0.1 double_val: 5e-324", np.float64([0.1, 5e-324])),
    ("3", "int_val: [0x1F, -0x10, 010, -2147483648]", np.int32([31, -16, 8, -2 ** 31])),
    ("DT_INT64", "int64_val: [-9223372036854775808, 9223372036854775807]", np.int64([-2 ** 63, 2 ** 63 - 1])),
    ("DT_UINT64", "uint64_val: 18446744073709551615", np.uint64([2 ** 64 - 1])),
    ("DT_BOOL", "bool_val: [true, t, True, 1, false, f, False, 0]", np.bool_([1] * 4 + [0] * 4)),
    ("DT_HALF", "half_val: 15360", np.float16([1])),
    ("DT_UINT8", r'tensor_content: "\1\01\0011\x41\xfF\a\b\f\v\n\r\t\\\"\'\u00e9é#"',
     np.frombuffer(b"\1\1\x011A\xff\a\b\f\v\n\r\t\\\"'\xc3\xa9\xc3\xa9#", "u1")),
])
def test_values(tmp_path, dtype, fields, expected):
    array = cat_array(write(tmp_path, constant(dtype, len(expected), fields)), "npy/c.npy")
    assert (array.dtype, array.tobytes()) == (expected.dtype, expected.tobytes())


def test_nan(tmp_path):
    path = write(tmp_path, constant("DT_FLOAT", 3, "float_val: [nan, NaN, -nan]"))
    assert np.isnan(cat_array(path, "npy/c.npy")).tolist() == [True] * 3


def test_enormous_line(tmp_path):
    content = "".join(f"\\{byte:03o}" for byte in range(256)) * 1000
    path = write(tmp_path, constant("DT_UINT8", 256_000, f'tensor_content: "{content}"'))
    assert smtool("cat", path, "variables/c/value.raw").data == bytes(range(256)) * 1000


@pytest.mark.parametrize("line", [
    'node { name: "open }', 'node { name: "a"', 'node { name: "a" >', "node { name: 5 }", "}",
    r'node { name: "\q" }', "versions { producer: 1.5 }", "versions { producer: 99999999999 }",
    'node { input: ["a" "b", }', "<<<<<<< HEAD"])
def test_syntax_error_names_file_and_line(tmp_path, line):
    message = smtool("info", write(tmp_path, PLAIN + line), status=2).stderr
    assert "graph.pbtxt" in message and "line 7" in message


@pytest.mark.parametrize("value", [
    r'type_url: "type.googleapis.com/tensorflow.AssetFileDef" value: "\022\tvocab.txt"',
    '[type.googleapis.com/tensorflow.AssetFileDef] { filename: "vocab.txt" }'], ids=["bytes", "expanded"])
def test_both_forms_of_any(tmp_path, value):
    (tmp_path / "saved_model.pbtxt").write_text(
        'meta_graphs { meta_info_def { tags: "serve" } collection_def { key: "saved_model_assets" '
        f"value {{ any_list {{ value {{ {value} }} }} }} }} }}")
    assert "assets/vocab.txt is missing" in cat(tmp_path, "problems.txt")


def test_text_meta_graph(tmp_path):
    path = write(tmp_path, f'meta_info_def {{ tags: "train" }} graph_def {{ {PLAIN} }}')
    assert (summary(path)["format"], ls(path, "meta_graphs/train/nodes")) == ("meta_graph", ["a.pbtxt"])


def test_text_and_binary_show_the_same_graph():
    for file in ("nodes.tsv", "ops.tsv", "endpoints.tsv"):
        assert cat(FIXTURES / "frozen", f"graph/{file}") == cat(FIXTURES / "frozen-text", f"graph/{file}")


@pytest.mark.parametrize("name", ["frozen-text", "tf1-add-accumulate-text"])
def test_text_has_no_exact_bytes_to_offer(name):
    assert not {"graph.pb", "meta_graph.pb"} & set(ls(FIXTURES / name, "graph"))
