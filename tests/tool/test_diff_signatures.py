"""`smtool diff --compatible` and `--graph`."""
import json
import os
import shutil

import pytest

from support.diffing import diff
from support.fixtures import FIXTURES
from support.graph import graph_def, node, placeholder
from support.programs import smtool
from support.saved_model import composite_info, meta_graph, signature, tensor_info, write_saved_model
from support.signatures import STRINGS, VECTOR, parser, write_model

NEGATE = [node("y", "Neg", ["x"])]


def details(old, new):
    """Both forms of the report have to agree with the exit status."""
    result = smtool("diff", "--compatible", "--json", old / "1", new / "1", status=None)
    report = json.loads(result.data)
    found = [detail for signature in report["signatures"] for detail in signature["details"]]
    assert result.status == any(detail["breaking"] for detail in found) == (not report["compatible"])
    lines = smtool("diff", "--compatible", old / "1", new / "1", status=result.status).stdout.splitlines()
    assert [line.split()[0] for line in lines] == [["compatible", "breaking"][each["breaking"]]
                                                   for each in found]
    return [(detail["side"], detail["name"], detail["change"], detail["breaking"]) for detail in found]


@pytest.mark.parametrize("narrow, wide", [([1, 4], [-1, 4]), ([-1, 4], [-1, -1]), ([], None)])
@pytest.mark.parametrize("side, key", [("input", "x"), ("output", "y")])
def test_inputs_may_widen_and_outputs_narrow(tmp_path, side, key, narrow, wide):
    a, b = (write_model(tmp_path / name, NEGATE, **{f"{side}s": {key: ("float32", shape)}})
            for name, shape in (("a", narrow), ("b", wide)))
    assert details(a, b) == [(side, key, "shape", side == "output")]
    assert details(b, a) == [(side, key, "shape", side == "input")]


@pytest.mark.parametrize("options, forward, backward", [
    ({"inputs": {"x": VECTOR, "z": VECTOR}}, ("input", "z", "added", True), ("input", "z", "removed", True)),
    ({"outputs": {"x": VECTOR, "y": VECTOR}}, ("output", "x", "added", False),
     ("output", "x", "removed", True)),
    ({"inputs": {"x": ("float64", [-1])}}, *[("input", "x", "dtype", True)] * 2),
    ({"outputs": {"y": ("float32", [-1, 1])}}, *[("output", "y", "shape", True)] * 2),
    ({"tags": ["serve", "gpu"]}, *[("signature", "serving_default", "removed", True)] * 2),
])
def test_one_change(tmp_path, options, forward, backward):
    a, b = write_model(tmp_path / "a", NEGATE), write_model(tmp_path / "b", NEGATE, **options)
    assert (details(a, b), details(b, a)) == ([forward], [backward])


def test_only_regress_needs_its_method(tmp_path):
    a, b = (write_model(tmp_path / method, [node("outputs", "StringToNumber", ["inputs"])],
                        inputs={"inputs": STRINGS},
                        outputs={"outputs": VECTOR}, method=f"tensorflow/serving/{method}")
            for method in ("predict", "regress"))
    assert details(a, b) == [("signature", "serving_default", "method", False)]
    assert details(b, a) == [("signature", "serving_default", "method", True)]


def fixed(shape, is_required=False, dtype="int64"):
    return {"fixed": {"k": (dtype, shape, is_required)}}


@pytest.mark.parametrize("old, new, change, is_breaking", [
    ({}, fixed([]), "added", False), ({}, fixed([], True), "added", True),
    (fixed([], True), {}, "removed", False),
    (fixed([]), fixed([], True), "required", True), (fixed([], True), fixed([]), "required", False),
    (fixed([]), fixed([], dtype="float32"), "dtype", True),
    (fixed([4]), fixed([2, 2]), "shape", False), (fixed([4]), fixed([5]), "shape", True),
    (fixed([4]), fixed([-1, 2]), "shape", False), (fixed([-1, 2]), fixed([2]), "shape", True),
    (fixed([4]), {"varlen": {"k": "int64"}}, "kind", False),
    ({"varlen": {"k": "int64"}}, fixed([1]), "kind", True),
])
def test_features(tmp_path, old, new, change, is_breaking):
    a, b = (write_model(tmp_path / name, parser("y", "x", ragged={"same": "int64"}, **features),
                        inputs={"x": STRINGS})
            for name, features in (("a", old), ("b", new)))
    assert details(a, b) == [("feature", "k", change, is_breaking)]


def test_an_input_that_is_now_parsed(tmp_path):
    a = write_model(tmp_path / "a", [node("y", "StringLength", ["x"])], inputs={"x": STRINGS})
    b = write_model(tmp_path / "b", parser("y", "x", **fixed([])), inputs={"x": STRINGS})
    assert ("input", "x", "parsing", True) in details(a, b)


def test_features_of_an_input_that_is_first_unpacked(tmp_path):
    a, b = (write_model(tmp_path / str(is_required), inputs={"x": STRINGS},
                        nodes=[node("plain", "DecodeCompressed", ["x"]),
                               *parser("y", "plain", **fixed([], is_required))])
            for is_required in (False, True))
    assert details(a, b) == [("feature", "k", "required", True)]


@pytest.mark.parametrize("values, change", [(("int64", [-1, 2]), "dtype"), (("float32", [-1, 3]), "shape")])
def test_the_components_of_a_ragged_output(tmp_path, values, change):
    for name, type_ in (("a", ("float32", [-1, 2])), ("b", values)):
        ragged = composite_info(tensor_info("x:0", *type_), tensor_info("x:0", "int64", [-1]))
        write_saved_model(tmp_path / name / "1", meta_graph(
            graph_def([placeholder("x")]), signatures={"serving_default": signature({}, {"y": ragged})}))
    assert details(tmp_path / "a", tmp_path / "b") == [("output", "y", change, True)]
    assert "component 0" in smtool("diff", tmp_path / "a/1", tmp_path / "b/1", status=1).stdout


def test_compatibility_needs_no_weights(tmp_path):
    shutil.copy(FIXTURES / "keras3-export/saved_model.pb", tmp_path)
    assert smtool("diff", "--compatible", FIXTURES / "keras3-export", tmp_path).stdout == ""


@pytest.mark.parametrize("option, phrase",
                         [("--compatible", "no signatures"), ("--graph", "no graph, layers or config")])
def test_what_cannot_be_compared_does_not_pass(tmp_path, option, phrase):
    assert phrase in smtool("diff", option, FIXTURES / "sliced", FIXTURES / "sliced", status=2).stderr
    cut = shutil.copytree(FIXTURES / "keras3-export", tmp_path / "cut")
    os.truncate(cut / "saved_model.pb", 5000)
    assert "damaged" in smtool("diff", option, cut, cut, status=2).stderr


def test_graph(tmp_path):
    a, b = (write_model(tmp_path / op, [node("n", op, ["x"]), node("y", "Neg", ["n"])]) / "1"
            for op in ("Sin", "Cos"))
    assert smtool("diff", a, b).stdout == "graphs were not compared; --graph does that\n"
    assert smtool("diff", "--graph", a, a).stdout == ""
    assert smtool("diff", "--graph", a, b, status=1).stdout.splitlines() == [
        "changed    signature serving_default  computation differs from line 3", "  - a = Sin($x)",
        "  + a = Cos($x)"]
    assert diff("--graph", a, b, status=1)["signatures"][0]["details"][0]["side"] == "computation"
    assert smtool("diff", "--graph", "--compatible", a, b).stdout.startswith("compatible")


def test_graph_compares_assets(tmp_path):
    a, b = (shutil.copytree(FIXTURES / "many-signatures", tmp_path / name) for name in "ab")
    for model, last in ((a, b"a"), (b, b"b")):
        (model / "assets/vocab.txt").write_bytes(bytes(100_000) + last)
        (model / "assets" / last.decode()).touch()
        (model / "assets.extra").mkdir(exist_ok=True)
        (model / "assets.extra/note").write_bytes(last)
    diff(a, b, status=0)
    assert smtool("diff", "--graph", a, b, status=1).stdout.splitlines() == [
        f"changed    graph  asset {text}"
        for text in ("a was removed", "vocab.txt was changed", "b was added")]
    assert smtool("diff", "--graph", "--compatible", a, b).stdout.startswith("compatible")


def test_graph_follows_a_link_to_an_asset(tmp_path):
    a, b = FIXTURES / "many-signatures", shutil.copytree(FIXTURES / "many-signatures", tmp_path / "b")
    outside = (b / "assets/vocab.txt").rename(tmp_path / "outside")
    (b / "assets/vocab.txt").symlink_to(outside)
    diff("--graph", a, b, status=0)
    outside.write_text("other")
    diff("--graph", a, b, status=1)
    outside.unlink()
    assert "cannot be compared" in smtool("diff", "--graph", a, b, status=2).stderr


def test_graphs_without_signatures(tmp_path):
    for op in ("Sin", "Cos"):
        (tmp_path / op).write_bytes(graph_def([placeholder("x"), node("y", op, ["x"])]))
    assert "+ a = Cos($x)" in smtool("diff", "--graph", tmp_path / "Sin", tmp_path / "Cos", status=1).stdout
    assert smtool("diff", "--graph", FIXTURES / "frozen", FIXTURES / "frozen-text").stdout == ""


def test_equal_keras_weights_are_not_taken_for_equal_models():
    model = FIXTURES / "conversions/cnn.keras"
    assert smtool("diff", model, model).stdout == "graphs were not compared; --graph does that\n"
