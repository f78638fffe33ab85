"""What `smtool check` finds by following signatures, each beside the sound model that is most like it."""
import numpy as np
import pytest

from support import wire
from support.findings import check, codes, expect
from support.graph import attr_bool, attr_function, attr_string, graph_def, node
from support.programs import smtool
from support.saved_model import any_list, meta_graph, node_list, saver_def, signature, write_saved_model
from support.signatures import body, call, handle, restore_op, strings, write_model
from support.tfrecord import WARMUP_PATH, prediction_log, tfrecord

INIT = {"saved_model_main_op": node_list("init")}
NEGATE = [node("y", "Neg", ["x"])]
READ_V = node("y", "ReadVariableOp", ["v"])


def serving(base, status, *options):
    return check("--serving", *options, base, status=status)


def with_saver(base, nodes, functions=(), **options):
    return write_model(base, [handle("w"), handle("v"), *restore_op("w"), *nodes], functions,
                       saver=saver_def(), variables={"w": np.float32(1)}, **options)


def test_unrestored_variable(tmp_path):
    reader = body("f", "a b", [node("p", "ReadVariableOp", ["a"]), node("q", "ReadVariableOp", ["b"]),
                               node("sum", "Add", ["p:value:0", "q:value:0"])], "sum:z:0")
    with_saver(tmp_path, [call("y", "f", "w", "v")], [reader])
    expect(serving(tmp_path, 1), "error", "unrestored_variable", "serving_default", "restores: v;")
    expect(check(tmp_path / "1", status=0), "note", "unrestored_variable")


@pytest.mark.parametrize("nodes, collections", [
    ([node("y", "ReadVariableOp", ["w"])], None),
    ([READ_V, node("one", "ReadVariableOp", ["w"]), node("init", "AssignVariableOp", ["v", "one"])], INIT),
    ([node("set", "AssignVariableOp", ["v", "x"]), node("y", "ReadVariableOp", ["v", "^set"])], None),
], ids=["restored", "by-the-init-op", "by-the-signature"])
def test_filled_variable(tmp_path, nodes, collections):
    assert serving(with_saver(tmp_path, nodes, collections=collections), 0) == []


def test_variable_that_is_read_before_it_is_assigned(tmp_path):
    with_saver(tmp_path, [node("old", "ReadVariableOp", ["v"]), node("set", "AssignVariableOp", ["v", "old"]),
                          node("y", "Neg", ["x", "^set"])])
    expect(serving(tmp_path, 1), "error", "unrestored_variable", "restores: v;")


def test_the_saver_of_an_embedded_model_does_not_count(tmp_path):
    restore = [strings("keys", "gone"), node("RestoreV2", "RestoreV2", ["path", "keys:output:0"])]
    with_saver(tmp_path, NEGATE,
               [body("__inference__traced_restore_9", "path", restore, "RestoreV2:tensors:0")])
    assert serving(tmp_path, 0) == []


@pytest.mark.parametrize("op, collections, code", [
    ("HashTableV2", INIT, None), ("HashTableV2", {"legacy_init_op": node_list("init")}, None),
    ("HashTableV2", {"table_initializer": node_list("init")}, "uninitialized_table"),
    ("AnonymousHashTable", INIT, "uninitialized_table"), ("MutableHashTableV2", None, None)])
def test_table(tmp_path, op, collections, code):
    nodes = [node("words", op), strings("keys", "a"), node("y", "LookupTableFindV2", ["words", "x"]),
             node("init", "LookupTableImportV2", ["words", "keys", "keys"])]
    write_model(tmp_path, nodes, collections=collections)
    assert [finding["code"] for finding in serving(tmp_path, int(bool(code)))] == [code] * bool(code)


def test_iterator(tmp_path):
    nodes = [node("it", "IteratorV2"), node("data", "TensorDataset", ["x"]),
             node("start", "MakeIterator", ["data", "it"])]
    assert serving(write_model(tmp_path, [*nodes, node("y", "IteratorGetNext", ["it", "^start"])]), 0) == []
    write_model(tmp_path, [*nodes, node("y", "IteratorGetNext", ["it"])])
    expect(serving(tmp_path, 1), "error", "broken_signature", "iterators")


@pytest.mark.parametrize("nodes, phrase", [
    ([node("rate", "Placeholder"), node("y", "Mul", ["x", "rate"])], "not among its inputs: rate"),
    ([node("y", "Neg", ["nowhere"])], "lacks: nowhere"), ([node("y", "Neg", ["y"])], "itself: y")])
def test_broken_signature(tmp_path, nodes, phrase):
    expect(serving(write_model(tmp_path, nodes), 1), "error", "broken_signature", phrase)


@pytest.mark.parametrize("nodes, severity", [
    ([node("y", "If", ["x", "x"], then_branch=attr_function("f"), else_branch=attr_function("f"))], "error"),
    ([*NEGATE, node("unused", "EagerPyFunc", ["x"])], "warning"), (NEGATE, "note")])
def test_python_op(tmp_path, nodes, severity):
    write_model(tmp_path, nodes, [body("f", "v", [node("py", "EagerPyFunc", ["v"])], "py:output:0")])
    expect(serving(tmp_path, int(severity == "error")), severity, "python_op", "EagerPyFunc")


@pytest.mark.parametrize("y, severity, code, phrase", [
    (node("y", "SentencepieceOp"), "warning", "unknown_op", "TensorFlow Text"),
    (node("y", "SimpleMLInferenceOp"), "warning", "unknown_op", "Decision Forests"),
    (node("y", "BoostedTreesPredict"), "warning", "unknown_op", "TensorFlow 1"),
    (node("y", "Neg", ["x"], device="/job:ps/device:GPU:1"), "warning", "pinned_device",
     "/job:ps/device:GPU:1"),
    (node("y", "CudnnRNNV3", ["x"]), "warning", "pinned_device", "only on a GPU"),
    (node("y", "PartitionedCall", ["x"], f=attr_function("f"), _XlaMustCompile=attr_bool(True)),
     "note", "xla_call", "XLA"),
    (node("y", "ReadFile", ["path"]), "note", "file_op", "data/words.txt"),
    (node("y", "RecordInput", file_pattern=attr_string("*.rec")), "note", "file_op", "*.rec"),
    (node("y", "ExperimentalCSVDataset", ["path"]), "note", "file_op", "data/words.txt"),
    (node("y", "ReadFile", ["url"]), "note", "network_op", "s3://bucket.invalid/x"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_notable_op(tmp_path, y, severity, code, phrase):
    write_model(tmp_path, [y, strings("path", "data/words.txt"), strings("url", "s3://bucket.invalid/x")],
                [body("f", "v", [], "v")])
    findings = serving(tmp_path, 0)
    assert codes(findings) == {code}
    expect(findings, severity, code, phrase)
    expect(check(tmp_path / "1", status=0), "note", code)
    expect(serving(tmp_path, 1, "--deny", code, "--deny", "warmup"), "error", code)


def test_a_function_is_no_unknown_op_and_the_cpu_no_pin(tmp_path):
    write_model(tmp_path, [node("y", "mine", ["x"], device="/device:CPU:0")], [body("mine", "v", [], "v")])
    assert serving(tmp_path, 0) == []


@pytest.mark.parametrize("least, status", [(12, 0), (1 << 20, 1)])
def test_graph_version(tmp_path, least, status):
    graph = wire.repeated(1, [node("n", "NoOp")]) + wire.delimited(4, wire.integer(2, least))
    write_saved_model(tmp_path / "1", meta_graph(graph, signatures={"serving_default": signature({}, {})}))
    assert ("graph_version" in codes(serving(tmp_path, status))) == bool(status)


def test_only_a_session_bundle_has_a_serving_graph(tmp_path):
    decoy = any_list("tensorflow.GraphDef", graph_def([node("harmless", "NoOp")]))
    write_model(tmp_path, [node("y", "ReadFile", ["x"])], collections={"serving_graph": decoy})
    assert "ReadFile" in smtool("cat", tmp_path / "1", "graph/ops.tsv").stdout
    assert codes(serving(tmp_path, 0)) == {"file_op"}


def test_of_two_spellings_of_a_version_the_last_is_served(tmp_path):
    write_model(tmp_path, [node("y", "PyFunc", ["x"])]).joinpath("1").rename(tmp_path / "00000123")
    write_model(tmp_path, NEGATE).joinpath("1").rename(tmp_path / "123")
    expect(serving(tmp_path, 0), "warning", "ignored_version", "ignores 00000123")


ONE = np.ones(1, "f4")
GOOD = prediction_log({"x": ONE})


@pytest.mark.parametrize("content, phrase", [
    (tfrecord([GOOD]) + b"\n", None), (tfrecord([b"", GOOD]), None),
    (tfrecord([GOOD[4:]]), "bare PredictRequest"),
    (tfrecord([GOOD, prediction_log({"x": ONE}, "other")]), "record 2 asks for the signature other"),
    (tfrecord([prediction_log({"x": ONE, "z": ONE})]), "input z"),
    (tfrecord([prediction_log({})]), "lacks the input x"),
    (tfrecord([prediction_log({"x": np.ones(1)})]), "as float64"),
    (tfrecord([prediction_log({"x": ONE}, outputs=["y"])]), None),
    (tfrecord([prediction_log({"x": ONE}, outputs=["y", "y"])]), "twice for the output y"),
    (tfrecord([prediction_log({"x": ONE}, is_streamed=True)]), "PredictStreamedLog"),
], ids=["newline", "no-log-type", "bare", "signature", "extra-input", "missing-input", "dtype", "output",
        "output-twice", "streamed"])
def test_warmup(tmp_path, content, phrase):
    warmup = write_model(tmp_path, NEGATE) / "1" / WARMUP_PATH
    warmup.parent.mkdir()
    warmup.write_bytes(content)
    if phrase:
        expect(serving(tmp_path, 1), "error", "warmup", phrase)
    else:
        assert serving(tmp_path, 0) == []


def text_graph(folder, tensor):
    path = folder / "graph.pbtxt"
    path.write_text('node { name: "c" op: "Const" attr { key: "value" value { tensor { %s } } } }' % tensor)
    return path


def test_a_misspelt_value_is_named_and_never_read_as_zero(tmp_path):
    path = text_graph(tmp_path, "dtype: DT_FLOAT tensor_shape {} flaot_val: 5")
    assert "flaot_val" in smtool("check", path, status=None).stdout
    assert "flaot_val" in smtool("cat", path, "variables/c/value.raw", status=1).stderr


def test_a_lone_carriage_return_does_not_end_a_comment(tmp_path):
    path = text_graph(tmp_path, "dtype: DT_INT8 tensor_shape {} # was\r int_val: 9\n int_val: 5")
    assert smtool("cat", path, "variables/c/value.raw").data == b"\5"


@pytest.mark.parametrize("name", ["int2", "float8_e4m3fnuz", "float4_e2m1fn", "float8_e8m0fnu"])
def test_newer_dtypes(tmp_path, name):
    path = text_graph(tmp_path, f'dtype: DT_{name.upper()} tensor_shape {{}} tensor_content: "\\001"')
    assert smtool("cat", path, "variables/c/dtype").stdout == f"{name}\n"


def test_an_unknown_dtype_is_unsupported_and_no_damage(tmp_path):
    findings = check(text_graph(tmp_path, "dtype: DT_FLOAT3 tensor_shape {}"), status=1)
    assert "damaged" not in codes(findings)
    expect(findings, "error", "unsupported", "DT_FLOAT3")
