"""smtool diff: which tensors and signatures are set against each other."""
import numpy as np
import pytest

from support.bundle import write_bundle
from support.diffing import changes, diff, write_pair
from support.fixtures import EXPECTED, FIXTURES
from support.graph import const, graph_def
from support.programs import smtool
from support.saved_model import meta_graph, signature, tensor_info, write_saved_model
from support.v1 import write_v1

TWINS = (FIXTURES / "twin-tf1", FIXTURES / "twin-tf2")
X = tensor_info("x:0", "float32", [-1, 3])
Y = tensor_info("y:0", "float32", [-1])


def with_signatures(folder, **signatures):
    return write_saved_model(folder, meta_graph(graph_def(), signatures=signatures))


def test_each_kind_of_change_is_reported_in_order_of_path(tmp_path):
    models = write_pair(
        tmp_path,
        {"same": [1], "gone": [1], "retyped": np.int32([1]), "reshaped": np.ones((2, 3)), "moved": [1]},
        {"same": [1], "new": [1], "retyped": np.uint32([1]), "reshaped": np.ones((3, 2)), "moved": [2]})
    expected = [("gone", "removed"), ("moved", "changed"), ("new", "added"), ("reshaped", "shape"),
                ("retyped", "dtype")]
    report = diff(*models, status=1)
    assert list(changes(report).items()) == expected
    for entry in report["tensors"]:
        assert entry.keys() >= {"path", "change", "differing", "max_abs", "max_rel", "at"}
    lines = smtool("diff", *models, status=1).stdout.splitlines()
    assert [tuple(line.split()[1::-1]) for line in lines] == expected
    assert "[2,3] -> float64 [3,2]" in lines[3] and "int32 [1] -> uint32" in lines[4]


@pytest.mark.parametrize("a, b", [((), (1,)), ((0, 2), (0, 3))], ids=str)
def test_shapes_differ_even_if_the_bytes_do_not(tmp_path, a, b):
    models = write_pair(tmp_path, {"w": np.ones(a)}, {"w": np.ones(b)})
    assert changes(diff("--match", "content", *models, status=1)) == {"w": "shape"}


@pytest.mark.parametrize("name", sorted(EXPECTED))
def test_a_model_equals_itself(name):
    report = diff(FIXTURES / name, FIXTURES / name, status=0)
    assert (report["equal"], report["tensors"], report["signatures"]) == (True, [], [])


@pytest.mark.parametrize("flags", [[], ["--quick"], ["--match", "content"]], ids=str)
@pytest.mark.parametrize("a, b", [
    ("v1-single-file", "v2-sharded"), ("v1-sharded", "v1-single-file"), ("sliced", "sliced-as-whole"),
    ("frozen", "frozen-text"), ("frozen", "no-variables"), ("tf1-add-accumulate", "tf1-add-accumulate-text")])
def test_the_same_tensors_are_equal_between_formats(a, b, flags):
    remark = "graphs were not compared; --graph does that\n" if a.startswith(("frozen", "tf1")) else ""
    assert smtool("diff", *flags, FIXTURES / a, FIXTURES / b).stdout == remark


def test_a_change_is_found_between_formats(tmp_path):
    (tmp_path / "frozen.pb").write_bytes(graph_def([const("w", [2.0], "packed", shape=[3])]))
    v1, = write_v1(tmp_path / "v1", {"w": [2.0, 2.0, 2.5]})
    big_endian = write_bundle(tmp_path / "big", {"w": [2.0, 2.0, 2.0]}, big_endian=True)
    assert smtool("diff", tmp_path / "frozen.pb", big_endian).stdout == ""
    for other in (tmp_path / "frozen.pb", big_endian):
        entry, = diff(other, v1, status=1)["tensors"]
        assert (entry["max_abs"], entry["at"]) == (0.5, [2])


def test_training_changes_only_what_was_tuned():
    steps = (FIXTURES / "training-run/ckpt-8", FIXTURES / "training-run/ckpt-9")
    everything = changes(diff(*steps, status=1))
    assert everything.keys() >= {"step", "save_counter", "tuned"} and "frozen" not in everything
    assert changes(diff("--weights", *steps, status=1)) == {"tuned": "changed"}


def test_weights_ignores_optimizer_state(tmp_path):
    models = write_pair(tmp_path, {"w": [1.0], "w/Adam": [1.0], "w/Adam_1": [1.0], "global_step": 1},
                        {"w": [1.0], "global_step": 2})
    assert len(diff(*models, status=1)["tensors"]) == 3
    assert diff("--weights", *models, status=0)["tensors"] == []


def test_match_name_pairs_tf1_with_tf2():
    assert set(changes(diff("--weights", *TWINS, status=1)).values()) == {"added", "removed"}
    assert diff("--match", "name", "--weights", *TWINS, status=0)["tensors"] == []
    assert diff("--match", "name", *TWINS, status=0)["tensors"] == []


def test_by_path_the_advice_is_to_match_names_only_where_that_would_help():
    assert "--match name" in smtool("diff", *TWINS, status=1).stderr
    run = FIXTURES / "training-run"
    assert smtool("diff", run / "ckpt-8", run / "ckpt-9", status=1).stderr == ""


def test_a_name_is_shown_beside_its_path():
    entry = diff(*TWINS, status=1)["tensors"][3]
    assert (entry["path"], entry["name"], entry["b"]["name"]) == ("layers/0", "hidden/kernel",
                                                                  "hidden/kernel")
    lines = smtool("diff", *TWINS, status=1).stdout
    assert " layers/0 (hidden/kernel) " in lines and lines.count("(hidden/kernel)") == 1


@pytest.mark.parametrize("a, b, paired", [
    (["stem/w", "head/w"], ["cnn/stem/w", "cnn/head/w"], 2),
    (["outer/cnn/stem/w", "outer/cnn/head/w"], ["stem/w", "head/w"], 2),
    (["dense/w", "dense/b"], ["net/dense/w", "net/dense/b"], 2),
    (["one/stem/w", "one/head/w"], ["two/stem/w", "two/tail/w"], 1),
    (["encoder/w", "encoder/b"], ["decoder/w", "decoder/b"], 0),
    (["stem/w", "head/w"], ["cnn/stem/w", "cnn2/head/w"], 0),
    (["stem/w", "cnn/head/w"], ["cnn/stem/w", "cnn/head/w"], 1)], ids=str)
def test_a_shared_scope_is_ignored_if_no_weight_pairs_otherwise(tmp_path, a, b, paired):
    models = write_pair(tmp_path, dict.fromkeys(a, [1.0]) | {"global_step": 1},
                        dict.fromkeys(b, [2.0]) | {"global_step": 1})
    report = diff("--match", "name", *models, status=1)
    assert sorted(entry["change"] for entry in report["tensors"]) == (
        ["added"] * (2 - paired) + ["changed"] * paired + ["removed"] * (2 - paired))


def test_an_ignored_scope_is_no_difference_and_is_named(tmp_path):
    result = smtool("diff", "--match", "name", *write_pair(tmp_path, {"a/w": [1]}, {"cnn/a/w": [1]}))
    assert result.stdout == "" and "cnn/" in result.stderr


def test_match_content_finds_renamed_tensors():
    report = diff("--match", "content", "--weights", *TWINS, status=1)
    assert {(entry["change"], entry["a"]["path"], entry["b"]["path"]) for entry in report["tensors"]} == {
        ("renamed", "hidden/kernel", "layers/0"), ("renamed", "hidden/bias", "layers/1"),
        ("renamed", "out/kernel", "layers/2"), ("renamed", "out/bias", "layers/3")}


def test_match_content_leaves_alike_tensors_in_place_and_pairs_each_once(tmp_path):
    zeros = np.zeros(4)
    models = write_pair(tmp_path, {"a": zeros, "b": zeros, "c": zeros, "w": [1]},
                        {"b": zeros, "z": zeros, "w": [2]})
    assert changes(diff("--match", "content", *models, status=1)) == {
        "a": "renamed", "c": "removed", "w": "changed"}


def test_match_content_sees_a_swap(tmp_path):
    models = write_pair(tmp_path, {"p": [1], "q": [2]}, {"p": [2], "q": [1]})
    assert changes(diff("--match", "content", *models, status=1)) == {"p": "renamed", "q": "renamed"}


def test_odd_keys_are_reported_by_their_paths(tmp_path):
    models = write_pair(tmp_path, {b"a\nb\xff\x1b": [1]}, {})
    assert changes(diff(*models, status=1)) == {"a%0Ab%FF%1B": "removed"}
    assert smtool("diff", *models, status=1).stdout.split()[1] == "a%0Ab%FF%1B"


@pytest.mark.parametrize("changed", [
    signature({"x": tensor_info("x:0", "float32", [-1, 4])}, {"y": Y}),
    signature({"x": tensor_info("x:0", "float64", [-1, 3])}, {"y": Y}),
    signature({"x": tensor_info("x:0", "float32")}, {"y": Y}),
    signature({"x": X, "extra": X}, {"y": Y}),
    signature({"x": X}, {}),
    signature({"x": X}, {"y": Y}, "tensorflow/serving/regress"),
], ids=["shape", "dtype", "rank", "new input", "lost output", "method"])
def test_a_changed_signature_is_a_difference(tmp_path, changed):
    plain = signature({"x": X}, {"y": Y})
    report = diff(with_signatures(tmp_path / "a", kept=plain, main=plain),
                  with_signatures(tmp_path / "b", kept=plain, main=changed), status=1)
    assert [(entry["key"], entry["change"]) for entry in report["signatures"]] == [("main", "changed")]


def test_signatures_come_and_go(tmp_path):
    plain = signature({"x": X}, {"y": Y})
    models = (with_signatures(tmp_path / "a", old=plain), with_signatures(tmp_path / "b", new=plain))
    assert [(entry["key"], entry["change"]) for entry in diff(*models, status=1)["signatures"]] == [
        ("new", "added"), ("old", "removed")]
    assert smtool("diff", "--graph", *models, status=1).stdout.split() == [
        "added", "signature", "new", "removed", "signature", "old"]


def test_tags_choose_the_signatures_to_compare(tmp_path):
    serve = meta_graph(graph_def(), signatures={"main": signature({"x": X}, {"y": Y})})
    a, b = (write_saved_model(tmp_path / key, serve, meta_graph(
        graph_def(), tags=["train"], signatures={key: signature({"x": X}, {})})) for key in "ab")
    assert diff(a, b, status=0)["signatures"] == []
    assert len(diff("-o", "tags=train", a, b, status=1)["signatures"]) == 2


def test_a_checkpoint_has_not_lost_the_signatures_of_its_saved_model():
    model = FIXTURES / "many-signatures"
    assert diff(model, model / "variables/variables", status=0)["signatures"] == []
