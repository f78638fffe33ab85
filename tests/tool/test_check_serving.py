"""Each reason that `smtool check --serving` gives for TF Serving to refuse a directory."""
import gzip
import os
import shutil

import numpy as np
import pytest

from support.findings import check, codes, expect
from support.fixtures import FIXTURES
from support.saved_model import meta_graph, write_saved_model
from support.tfrecord import WARMUP_PATH, prediction_log, tfrecord
from support.tree_reading import ls

REQUEST = prediction_log({"values": np.ones(1, "f4"), "lengths": np.ones(1, "i8")})


def install(base, version="1", fixture="ragged-warmup"):
    return shutil.copytree(FIXTURES / fixture, base / version, dirs_exist_ok=True)


def serving(base, status, *options):
    """Less the note on ragged and sparse tensors, which the usual fixture has."""
    findings = check("--serving", *options, base, status=status)
    return [finding for finding in findings if finding["code"] != "no_rest_request"]


@pytest.mark.parametrize("fixture", ["ragged-warmup", "keras3-export", "no-variables", "tf1-tag-sets"])
def test_servable(tmp_path, fixture):
    install(tmp_path, "00000123", fixture)
    assert serving(tmp_path, 0) == []


def test_graph_in_the_base_directory(tmp_path):
    shutil.copy(FIXTURES / "frozen/model.pb", tmp_path)
    expect(serving(tmp_path, 1), "error", "no_versions", "model.pb", "no numeric version folder",
           tmp_path / "1")


def test_saved_model_as_the_base_directory():
    findings = serving(FIXTURES / "ragged-warmup", 1)
    expect(findings, "error", "no_versions", "saved_model.pb", "move")
    assert len(findings) == 1


def test_version_as_the_base_directory(tmp_path):
    expect(serving(install(tmp_path), 1), "error", "no_versions", "folder above")


def test_file_as_the_base_directory():
    expect(serving(FIXTURES / "frozen/model.pb", 1), "error", "no_versions", "is a file")


def test_empty_base_directory(tmp_path):
    expect(serving(tmp_path, 1), "error", "no_versions", "no numeric version folder")


def test_missing_base_directory(tmp_path):
    expect(serving(tmp_path / "nothing", 2), "error", "not_found", "nothing")


def test_saved_model_under_another_file_name(tmp_path):
    version = install(tmp_path)
    (version / "saved_model.pb").rename(version / "model.pb")
    expect(serving(tmp_path, 1), "error", "wrong_file_name", "holds model.pb", "rename it to saved_model.pb")


@pytest.mark.parametrize("fixture, right, wrong", [
    ("no-variables", "saved_model.pb", "saved_model.pbtxt"),
    ("tf1-add-accumulate-text", "saved_model.pbtxt", "saved_model.pb")])
def test_encoding_must_match_the_file_name(tmp_path, fixture, right, wrong):
    """TensorFlow chooses its parser by the name."""
    version = install(tmp_path, fixture=fixture)
    (version / right).rename(version / wrong)
    expect(serving(tmp_path, 1), "error", "wrong_file_name", f"rename it to {right}")


def test_renaming_is_not_advised_for_what_is_no_saved_model(tmp_path):
    (tmp_path / "1").mkdir()
    (tmp_path / "1/model.pb").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in serving(tmp_path, 1)[0]["message"]


def test_frozen_graph_under_its_own_name(tmp_path):
    install(tmp_path, fixture="frozen")
    expect(serving(tmp_path, 1), "error", "wrong_file_name", "holds model.pb", "renaming is not enough")


def test_frozen_graph_renamed():
    expect(serving(FIXTURES / "frozen-as-saved-model", 1), "error", "not_a_saved_model", "frozen graph",
           "tagged serve", "export it")


def test_model_one_level_too_deep(tmp_path):
    expect(serving(install(tmp_path, "1/export").parents[1], 1), "error", "nested_model", "1/export")


def test_no_meta_graph_tagged_exactly_serve(tmp_path):
    write_saved_model(tmp_path / "1", meta_graph(tags=["serve", "gpu"]), meta_graph(tags=["train"]))
    expect(serving(tmp_path, 1), "error", "missing_tags", "gpu+serve", "train")
    assert "missing_tags" not in codes(serving(tmp_path, 0, "-o", "tags=serve+gpu"))


def test_ignored_version(tmp_path):
    install(tmp_path, "v0.1")
    findings = serving(tmp_path, 1)
    expect(findings, "warning", "ignored_version", "v0.1", "rename")
    expect(findings, "error", "no_versions")
    install(tmp_path, "1")
    assert codes(serving(tmp_path, 0)) == {"ignored_version"}


def test_missing_serving_default_is_a_warning(tmp_path):
    install(tmp_path, fixture="tf1-add-accumulate-text")
    expect(serving(tmp_path, 0), "warning", "no_serving_default", "serving_default", "accumulate, add")


@pytest.mark.parametrize("damage, code", [
    (shutil.rmtree, "missing_checkpoint"),
    (lambda folder: (folder / "variables.index").unlink(), "missing_checkpoint"),
    (lambda folder: (folder / "variables.data-00000-of-00001").unlink(), "missing_shard"),
    (lambda folder: os.truncate(folder / "variables.data-00000-of-00001", 10), "short_shard"),
], ids=["no-folder", "no-index", "no-shard", "short-shard"])
def test_variables_still_being_copied(tmp_path, damage, code):
    install(tmp_path, "9")
    damage(install(tmp_path, "10") / "variables")
    expect(serving(tmp_path, 1), "error", code, "10/variables/variables.", "being copied")


def test_empty_version_fails_only_if_it_is_the_highest(tmp_path):
    install(tmp_path, "2")
    (tmp_path / "1").mkdir()
    expect(serving(tmp_path, 0), "warning", "no_saved_model", tmp_path / "1")
    (tmp_path / "1").rename(tmp_path / "3")
    expect(serving(tmp_path, 1), "error", "no_saved_model", tmp_path / "3")


def test_numeric_file(tmp_path):
    install(tmp_path)
    (tmp_path / "2").touch()
    expect(serving(tmp_path, 1), "error", "version_is_file", tmp_path / "2")


def test_session_bundle():
    expect(serving(FIXTURES / "session-bundle", 1), "error", "session_bundle", "export.meta")


@pytest.mark.parametrize("content, phrase", [
    (tfrecord([REQUEST])[:-3], "truncated"), (tfrecord([REQUEST]).replace(b"values", b"valves"), "checksum"),
    (gzip.compress(tfrecord([REQUEST])), "gzip"), (tfrecord([REQUEST, b"\xff"]), "record 2"),
    (tfrecord([REQUEST]) * 1001, "1000")], ids=["cut", "flipped", "compressed", "no-message", "too-many"])
def test_damaged_warmup(tmp_path, content, phrase):
    warmup = install(tmp_path) / WARMUP_PATH
    warmup.write_bytes(content)
    expect(serving(tmp_path, 1), "error", "warmup", warmup, phrase)


@pytest.mark.parametrize("count", [0, 1000])
def test_allowed_numbers_of_warmup_requests(tmp_path, count):
    (install(tmp_path) / WARMUP_PATH).write_bytes(tfrecord([REQUEST]) * count)
    assert serving(tmp_path, 0) == []


@pytest.mark.parametrize("name", ["+7", "7 ", " 7", "007"])
def test_opening_a_base_directory_takes_the_version_that_serving_does(tmp_path, name):
    install(tmp_path, "2", "no-variables")
    install(tmp_path, name)
    assert serving(tmp_path, 0) == []
    assert ls(tmp_path, "variables") == ls(tmp_path / name, "variables")
