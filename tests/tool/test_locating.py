"""Every way to name a model."""
import os
import shutil

import pytest

from support.archives import files_of, tar_of, write, zip_of
from support.bundle import write_bundle
from support.fixtures import EXPECTED, FIXTURES, copy_fixture
from support.graph import const, graph_def
from support.programs import smtool
from support.saved_model import meta_graph, saver_def, write_saved_model
from support.state_file import write_state_file
from support.tree_reading import cat, cat_array, ls, parse_tsv, summary
from support.v1 import write_v1

SPELLINGS = {
    "keras2-saved-model": ("saved_model", ["", "/", "/.", "/saved_model.pb"]),
    "tf1-add-accumulate-text": ("saved_model", ["", "/saved_model.pbtxt"]),
    "tf1-adam-run": ("checkpoint", ["", "/checkpoint", "/model.ckpt-1000", "/model.ckpt-1000.index",
                                    "/model.ckpt-1000.meta", "/model.ckpt-1000.data-00000-of-00001"]),
    "v2-sharded": ("checkpoint", ["/model.ckpt.data-00002-of-00003"]),
    "v1-single-file": ("checkpoint_v1", ["", "/checkpoint", "/model.ckpt"]),
    "v1-sharded": ("checkpoint_v1", ["", "/checkpoint", "/model.ckpt", "/model.ckpt-00001-of-00003"]),
    "session-bundle": ("session_bundle", ["", "/00000123", "/00000123/export.meta", "/00000123/export"]),
    "frozen": ("graph_def", ["", "/model.pb"]),
    "frozen-text": ("graph_def", ["", "/model.pbtxt"]),
}


@pytest.mark.parametrize("name, tail", [(name, tail) for name in SPELLINGS for tail in SPELLINGS[name][1]])
def test_spelling(name, tail):
    model = f"{FIXTURES / name}{tail}"
    found = summary(model)
    assert (found["format"], found["problems"]) == (SPELLINGS[name][0], [])
    assert found["meta_graphs"].keys() == EXPECTED[name]["meta_graphs"].keys()
    assert {row["key"]: row["crc32c"] for row in parse_tsv(cat(model, "variables.tsv"))} == {
        key: tensor["crc32c"] for key, tensor in EXPECTED[name]["tensors"].items()}


@pytest.mark.parametrize("folder, name", [
    ("tf1-add-accumulate", "."), ("tf1-add-accumulate", "saved_model.pb"), ("twin-tf1", "model.ckpt"),
    ("twin-tf1", "checkpoint"), ("twin-tf1", "model.ckpt.index"), ("v1-sharded", "model.ckpt")])
def test_from_inside_the_folder(folder, name):
    assert smtool("cat", name, "variables.tsv", cwd=FIXTURES / folder).stdout == (
        cat(FIXTURES / folder, "variables.tsv"))


def value_in(model):
    return cat_array(model, "npy/w.npy").item()


def test_hub_module(tmp_path):
    model = write_saved_model(tmp_path, meta_graph(tags=[], saver=saver_def()), variables={"w": 1},
                              files={"tfhub_module.pb": b"\x08\x03"})
    for name in (model, model / "tfhub_module.pb"):
        assert (summary(name)["format"], value_in(name)) == ("hub_module", 1)


@pytest.mark.parametrize("tail", ["/", "", "/.index", "/.data-00000-of-00001"])
def test_empty_prefix(tmp_path, tail):
    write_bundle(tmp_path / "x", {"w": 1})
    for path in list(tmp_path.iterdir()):
        path.rename(tmp_path / path.name[1:])
    assert value_in(f"{tmp_path}{tail}") == 1


@pytest.mark.parametrize("names", [
    ["ckpt-9", "ckpt-10"], ["model.ckpt-0999", "model.ckpt-1000"], ["weights.09-0.90", "weights.10-0.35"],
    ["ckpt-9", "ckpt-" + "9" * 30]], ids=lambda names: names[1])
def test_highest_step_goes_by_number_and_is_told(tmp_path, names):
    for value, name in reversed(list(enumerate(names))):
        write_bundle(tmp_path / name, {"w": value})
    assert value_in(tmp_path) == 1
    assert names[1] in smtool("info", tmp_path).stderr


def test_highest_serving_version(tmp_path):
    for name in ("9", "00000010", "v11", "12.tmp"):
        write_saved_model(tmp_path / name, meta_graph(saver=saver_def()), variables={"w": name})
    assert value_in(tmp_path) == b"00000010"
    assert "00000010" in smtool("info", tmp_path).stderr


def test_only_model_is_opened_silently():
    assert smtool("info", FIXTURES / "twin-tf1").stderr == ""


def test_lone_meta_graph(tmp_path):
    shutil.copy(FIXTURES / "tf1-adam-run/model.ckpt-900.meta", tmp_path)
    for name in (tmp_path, tmp_path / "model.ckpt-900.meta"):
        found = summary(name, status=1)
        assert (found["format"], found["tensors"]) == ("meta_graph", 0)
        assert "model.ckpt-900.index" in cat(name, "problems.txt")


@pytest.mark.parametrize("name", ["plain", "x.index", "x.h5", "x.meta", "x.pb", "x.pbtxt"])
@pytest.mark.parametrize("source, kind", [
    ("frozen/model.pb", "graph_def"), ("frozen-text/model.pbtxt", "graph_def"),
    ("no-variables/saved_model.pb", "saved_model"), ("v1-single-file/model.ckpt", "checkpoint_v1")])
def test_content_decides_the_format(tmp_path, source, kind, name):
    found = summary(shutil.copy(FIXTURES / source, tmp_path / name))
    assert (found["format"], found["problems"]) == (kind, [])
    assert found["tensors"] == len(EXPECTED[source.split("/")[0]]["tensors"])


def test_binary_graph_wins_over_text(tmp_path):
    model = copy_fixture("tf1-tag-sets", tmp_path)
    shutil.copy(FIXTURES / "tf1-add-accumulate-text/saved_model.pbtxt", model)
    assert len(summary(model)["meta_graphs"]) == 4
    assert len(summary(model / "saved_model.pbtxt")["meta_graphs"]) == 1


def test_paths_are_literal(tmp_path):
    for value, name in enumerate(["a1", "a[1]", "a*", "a?", "a %s\n"]):
        write_bundle(tmp_path / name / name, {"w": value})
        assert value_in(tmp_path / name / name) == value_in(tmp_path / name) == value


def test_directory_wins_over_a_prefix(tmp_path):
    write_bundle(tmp_path / "m", {"w": 1})
    write_bundle(tmp_path / "m/inner", {"w": 2})
    assert (value_in(tmp_path / "m"), value_in(tmp_path / "m.index")) == (2, 1)


def test_prefix_named_like_the_state_file(tmp_path):
    write_bundle(tmp_path / "checkpoint", {"w": 1})
    assert value_in(tmp_path / "checkpoint") == value_in(tmp_path) == 1


@pytest.mark.parametrize("state_folder", ["variables", "."])
def test_earliest_saved_models_name_their_variables(tmp_path, state_folder):
    write_saved_model(tmp_path, meta_graph(graph_def([const("c", 0)]), saver=saver_def(1)))
    write_v1(tmp_path / state_folder / "saved_model_variables", {"w": 7, "x": 8}, shards=2)
    write_state_file(tmp_path / state_folder, "/gone/saved_model_variables-?????-of-00002")
    assert value_in(tmp_path) == 7
    assert cat(tmp_path, "problems.txt") == ""


def test_chunked_saved_model_shows_its_variables(tmp_path):
    model = copy_fixture("keras2-saved-model", tmp_path)
    os.unlink(model / "saved_model.pb")
    (model / "saved_model.cpb").write_bytes(bytes.fromhex("83af70d10d884a3f") + bytes(56))
    for name in (model, model / "saved_model.cpb"):
        assert cat(name, "variables.tsv") == cat(FIXTURES / model.name, "variables.tsv")
        assert ls(name, "meta_graphs") == []
        assert "chunk" in cat(name, "problems.txt").replace(str(tmp_path), "")
        assert "saved_model.cpb" in smtool("info", name, status=1).stdout


@pytest.mark.parametrize("pack", [None, zip_of, tar_of])
def test_a_training_folder_one_level_down_chooses_its_own_checkpoint(tmp_path, pack):
    for step in 1, 2, 3:
        write_bundle(tmp_path / f"top/run/ckpt-{step}", {"step": [step]})
    write_state_file(tmp_path / "top/run", "ckpt-1", "ckpt-2")
    given = write(tmp_path / "packed", pack(files_of(tmp_path / "top"))) if pack else tmp_path / "top"
    assert cat_array(given, "npy/step.npy") == 2


def test_two_training_folders_are_a_choice(tmp_path):
    for run in "ab":
        write_bundle(tmp_path / run / "ckpt-1", {"step": [1]})
        write_state_file(tmp_path / run, "ckpt-1")
    assert "name one of them" in smtool("info", tmp_path, status=2).stderr
