"""Each diagnosis of `smtool check`."""
import os

import numpy as np
import pytest

from support.bundle import Bundle, flip_byte, write_bundle
from support.findings import check, codes, expect, having
from support.fixtures import EXPECTED, FIXTURES, copy_fixture
from support.graph import function, graph_def, node, variable
from support.programs import smtool
from support.saved_model import bytes_list, meta_graph, saver_def, variable_def, write_saved_model
from support.slices import slice_key
from support.tensor import Sparse
from support.v1 import write_v1

VALUES = np.arange(100, dtype="f4")


@pytest.mark.parametrize("name", sorted(EXPECTED.keys() - {"frozen-as-saved-model"}))
def test_sound_fixture(name):
    notes = {"all-dtypes": {"not_finite"},
             "many-signatures": {"file_op"}, "py-func": {"python_op"},
             "ragged-warmup": {"no_rest_request"}, "tf1-tag-sets": {"no_rest_request"}}
    assert codes(check(FIXTURES / name, status=0)) == notes.get(name, set())


def test_names_each_damaged_tensor_and_carries_on(tmp_path):
    bundle = Bundle(tmp_path / "m", shards=2)
    entries = [bundle.add(f"layer/{i}", VALUES + i, i % 2) for i in range(10)]
    bundle.write()
    for i in (0, 7):
        bundle.corrupt(entries[i], -1)
    findings = check(bundle.prefix, status=1)
    assert [(finding["code"], finding["tensor"], finding["file"]) for finding in findings] == [
        ("checksum", f"layer/{i}", str(bundle.shard_path(i % 2))) for i in (0, 7)]
    assert "layer/7" in smtool("check", bundle.prefix, status=1).stdout
    assert check("-o", "noverify", bundle.prefix, status=1) == findings


@pytest.mark.parametrize("position", [0, 5_000_000, -1])
def test_damage_anywhere_in_a_large_tensor(tmp_path, position):
    bundle = Bundle(tmp_path / "m")
    entry = bundle.add("w", Sparse("uint8", [40_000_001]))
    check(bundle.write(), status=0)
    bundle.corrupt(entry, position)
    expect(check(bundle.prefix, status=1), "error", "checksum", "tensor w")


def test_damaged_v1_block(tmp_path):
    file, = write_v1(tmp_path / "m", {"a": -VALUES, "w": VALUES}, block_size=10)
    flip_byte(file, file.read_bytes().index(VALUES.tobytes()))
    assert "w" in [finding["tensor"] for finding in having(check(file, status=1), "checksum")]


def test_damaged_index(tmp_path):
    write_bundle(tmp_path / "m", {"w": VALUES})
    flip_byte(tmp_path / "m.index", 12)
    expect(check(tmp_path / "m", status=1), "error", "checksum", "m.index")


def test_missing_shard(tmp_path):
    write_bundle(tmp_path / "m", {"a": VALUES, "b": VALUES}, shards=2)
    shard = tmp_path / "m.data-00001-of-00002"
    shard.unlink()
    findings = check(tmp_path / "m", status=1)
    assert expect(findings, "error", "missing_shard", shard, "400 bytes")["file"] == str(shard)
    assert {finding["tensor"] for finding in findings} - {None} == {"b"}


def test_short_shard_gives_bytes_held_and_needed(tmp_path):
    write_bundle(tmp_path / "m", {"a": VALUES, "b": VALUES})
    os.truncate(tmp_path / "m.data-00000-of-00001", 555)
    findings = check(tmp_path / "m", status=1)
    expect(findings, "error", "short_shard", "m.data-00000-of-00001", "555 of 800 bytes")
    assert {finding["tensor"] for finding in findings} - {None} == {"b"}


def test_lfs_shard(tmp_path):
    write_bundle(tmp_path / "m", {"a": VALUES})
    (tmp_path / "m.data-00000-of-00001").write_text("version https://git-lfs.github.com/spec/v1\n")
    expect(check(tmp_path / "m", status=1), "error", "lfs_pointer", "git lfs pull")


def test_the_advice_for_an_lfs_shard_is_given_once(tmp_path):
    write_bundle(tmp_path / "m", {"a": VALUES, "b": VALUES, "c": VALUES})
    (tmp_path / "m.data-00000-of-00001").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert smtool("check", tmp_path / "m", status=1).stdout.count("git lfs pull") == 1


@pytest.mark.parametrize("boxes", [[(0, 40), (50, 50)], [(0, 60), (50, 50)], [(0, 60), (50, 40)]],
                         ids=["gap", "overlap", "both-cancel-out"])
def test_partitions_that_do_not_fit(tmp_path, boxes):
    bundle = Bundle(tmp_path / "m")
    bundle.add_sliced("w", VALUES, [[box] for box in boxes])
    assert expect(check(bundle.write(), status=1), "error", "partitions", "tensor w")["tensor"] == "w"
    assert smtool("cat", bundle.prefix, "variables/w/value.raw", status=1).data == b""


def test_partition_without_an_entry(tmp_path):
    bundle = Bundle(tmp_path / "m")
    bundle.add_sliced("w", VALUES, [[(0, 50)], [(50, 50)]])
    del bundle.entries[slice_key("w", [(50, 50)])]
    expect(check(bundle.write(), status=1), "error", "partitions", "tensor w")


def test_index_and_shard_from_different_saves(tmp_path):
    for name, step in (("old", 0), ("new", 1)):
        write_bundle(tmp_path / name, {f"w{i}": VALUES * i + step for i in range(10)} | {"fixed": VALUES})
    (tmp_path / "new.index").replace(tmp_path / "old.index")
    expect(check(tmp_path / "old", status=1), "note", "different_saves", "10 of 11", "different saves")


def test_empty_tensors_whose_checksums_fail_are_counted(tmp_path):
    bundle = Bundle(tmp_path / "m")
    for key in "abc":
        bundle.add(key, VALUES[:0]).masked_crc = 1
    expect(check(bundle.write(), status=1), "note", "different_saves", "3 of 3")


def test_missing_asset(tmp_path):
    model = copy_fixture("many-signatures", tmp_path)
    (model / "assets/vocab.txt").unlink()
    expect(check(model, status=1), "error", "missing_asset", f"{model}/assets/vocab.txt is missing")


@pytest.mark.parametrize("name, key", [
    ("tf1-add-accumulate", "w"), ("tf1-add-accumulate-text", "w"),
    ("keras2-saved-model", "layer_with_weights-0/kernel/.ATTRIBUTES/VARIABLE_VALUE")])
def test_variable_that_the_checkpoint_lacks(tmp_path, name, key):
    model = copy_fixture(name, tmp_path)
    write_bundle(model / "variables/variables", dict.fromkeys(EXPECTED[name]["tensors"].keys() - {key}, b""))
    findings = check(model, status=1)
    expect(findings, "error", "missing_variable", f"lacks the variable {key}")
    assert len(having(findings, "missing_variable")) == 1


def test_variable_of_another_dtype(tmp_path):
    model = copy_fixture("tf1-add-accumulate", tmp_path)
    write_bundle(model / "variables/variables", {"w": np.int32(1)})
    assert expect(check(model, status=1), "error", "wrong_dtype", "int32", "float32")["tensor"] == "w"


def test_state_file_that_names_a_lost_step_is_a_warning(tmp_path):
    run = copy_fixture("training-run", tmp_path)
    (run / "ckpt-10.index").unlink()
    expect(check(run, status=0), "warning", "state_file", "ckpt-10", "ckpt-9")


def test_variable_declared_only_in_a_collection(tmp_path):
    graph = meta_graph(graph_def([variable("w", "int64", []), variable("b", "int64", [])]), saver=saver_def(),
                       collections={"variables": bytes_list(variable_def("w"), variable_def("b"))})
    write_saved_model(tmp_path, graph, variables={"w": 1})
    assert expect(check(tmp_path, status=1), "error", "missing_variable")["tensor"] == "b"


@pytest.mark.parametrize("op, code, phrase", [
    ("ReadFile", "file_op", "touches files"), ("WriteFile", "file_op", "touches files"),
    ("SaveV2", "file_op", "touches files"), ("PyFunc", "python_op", "runs Python"),
    ("EagerPyFunc", "python_op", "runs Python")])
@pytest.mark.parametrize("in_function", [False, True])
def test_ops_are_noted_without_failing(tmp_path, op, code, phrase, in_function):
    nodes = [node("culprit", op)]
    graph = graph_def([], [function("inner", nodes)]) if in_function else graph_def(nodes)
    findings = check(write_saved_model(tmp_path, meta_graph(graph)), status=0)
    expect(findings, "note", code, op, phrase, "culprit", "function inner" if in_function else "")


def test_frozen_graph_named_saved_model():
    expect(check(FIXTURES / "frozen-as-saved-model", status=1), "error", "not_a_saved_model", "frozen graph")


def test_damaged_fingerprint_is_only_a_warning(tmp_path):
    write_saved_model(tmp_path, meta_graph(), files={"fingerprint.pb": b"\x08"})
    expect(check(tmp_path, status=0), "warning", "fingerprint", "fingerprint.pb")


def test_could_not_run(tmp_path):
    expect(check(tmp_path / "nothing", status=2), "error", "not_found", tmp_path / "nothing")
