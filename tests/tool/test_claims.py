"""A folder stands for the same model at any depth, and no sound model stands in for a destroyed one."""
import json
import shutil

import numpy as np
import pytest

from support.archives import files_of, tar_of, write
from support.arrays import write_safetensors
from support.bundle import write_bundle
from support.findings import check, codes
from support.fixtures import FIXTURES
from support.programs import smtool
from support.saved_model import meta_graph, saver_def, write_saved_model
from support.state_file import write_state_file
from support.torch_file import write_state_dict
from support.tree_reading import cat_array

WEIGHTS = {"w": np.float32([1, 2])}


def write_run(run, *steps, latest=None):
    for step in steps:
        write_bundle(run / f"ckpt-{step}", {"w": np.int64(step)})
    if latest:
        write_state_file(run, latest)
    return run


def write_export(folder):
    return write_saved_model(folder, meta_graph(saver=saver_def()), variables={"w": np.int64(0)})


def remove(folder, pattern):
    for path in list(folder.glob(pattern)):
        path.unlink()


def names_a_deleted_step(run):
    write_run(run, 1, latest="ckpt-7")


def names_a_step_without_shards(run):
    remove(write_run(run, 1, 2, latest="ckpt-2"), "ckpt-2.data*")


def highest_step_lacks_its_shards(run):
    remove(write_run(run, 1, 2), "ckpt-2.data*")


def names_a_step_below(run):
    write_run(run / "best", 1, 2)
    write_state_file(run, "best/ckpt-1")


def has_a_damaged_state_file(run):
    write(write_run(run, 1) / "checkpoint", b"")


def has_lost_its_checkpoints(run):
    write_safetensors(run / "model.safetensors", WEIGHTS)
    write_state_file(run, "ckpt-7")


def is_a_saved_model_with_checkpoints(run):
    write_run(write_export(run) / "steps", 1, latest="ckpt-1")


def is_a_saved_model_without_its_graph(run):
    remove(write_export(run), "saved_model.pb")


@pytest.mark.parametrize("pack", [None, tar_of])
@pytest.mark.parametrize("make, status, expected", [
    (names_a_deleted_step, 0, {"state_file"}),
    (names_a_step_without_shards, 1, {"missing_shard"}),
    (highest_step_lacks_its_shards, 1, {"missing_shard"}),
    (names_a_step_below, 0, set()),
    (has_a_damaged_state_file, 0, {"state_file"}),
    (has_lost_its_checkpoints, 0, {"state_file"}),
    (is_a_saved_model_with_checkpoints, 0, set()),
    (is_a_saved_model_without_its_graph, 1, {"not_found"}),
])
def test_a_folder_means_the_same_below_the_top(tmp_path, make, status, expected, pack):
    top = tmp_path / "top"
    (top / "a/run").mkdir(parents=True)
    make(top / "a/run")
    if pack:
        top = write(tmp_path / "top.tar", pack(files_of(top)))
    sources = set()
    for given in (top / "a/run", top / "a", top):
        assert codes(check(given, status=status)) == expected
        sources.add(json.loads(smtool("cat", given, "summary.json").data)["source"])
    assert len(sources) == 1


def test_latest_follows_a_state_file_below_the_top(tmp_path):
    write_run(tmp_path / "a/run", 1, 2, latest="ckpt-1")
    value = smtool("cat", "-o", "all", tmp_path, "latest/variables/w/value.raw").data
    assert np.frombuffer(value, np.int64) == 1


def test_a_model_may_have_the_name_of_a_state_file(tmp_path):
    (tmp_path / "trial").mkdir()
    model = write_state_dict(tmp_path / "trial/checkpoint", WEIGHTS)
    assert check(tmp_path, status=0) == check(model.parent, status=0) == []


def test_a_prefix_is_not_within_the_folder_of_its_name(tmp_path):
    write_run(tmp_path / "a/m", 1, latest="ckpt-1")
    write_bundle(tmp_path / "a/m", {"w": 7})
    assert cat_array(tmp_path, "npy/w.npy") == 7


def test_a_model_of_many_shards_does_not_end_the_search(tmp_path):
    names = {f"w{number}": f"model-{number + 1:05}-of-00120.safetensors" for number in range(120)}
    write(tmp_path / "a/model.safetensors.index.json", json.dumps({"weight_map": names}).encode())
    for key, name in names.items():
        write_safetensors(tmp_path / "a" / name, {key: WEIGHTS["w"]})
    write_run(tmp_path / "b", 1)
    assert "b/ckpt-1" in smtool("info", tmp_path, status=2).stderr


@pytest.mark.parametrize("folder", [".", "run"])
def test_a_checkpoint_without_its_index_is_not_passed_over(tmp_path, folder):
    remove(write_run(tmp_path / folder, 1), "*.index")
    write_state_dict(tmp_path / "other.pt", WEIGHTS)
    assert "ckpt-1.index is missing" in smtool("check", tmp_path, status=2).stderr


def test_nor_is_one_without_its_shards(tmp_path):
    remove(write_run(tmp_path / "run", 1), "*.data*")
    write_state_dict(tmp_path / "other.pt", WEIGHTS)
    assert "run/ckpt-1" in smtool("check", tmp_path, status=2).stderr


@pytest.mark.parametrize("name", ["model.keras", "web/model.json"])
def test_nor_is_an_empty_model_beside_a_run(tmp_path, name):
    write_run(tmp_path / "run", 1, 2)
    write(tmp_path / name, b"")
    assert f"{name} is an empty file" in smtool("check", tmp_path, status=2).stderr


@pytest.mark.parametrize("sound, ruined", [("old.pb", "new.pb"), ("1/model.pb", "2/model.pb")])
def test_nor_is_an_empty_graph(tmp_path, sound, ruined):
    write(tmp_path / ruined, b"")
    (tmp_path / sound).parent.mkdir(exist_ok=True)
    shutil.copy(FIXTURES / "frozen/model.pb", tmp_path / sound)
    assert f"{ruined} is an empty file" in smtool("check", tmp_path, status=2).stderr
