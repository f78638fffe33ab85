"""smtool ls, cat and cp with -o all."""
import os

import pytest

from support.bundle import flip_byte
from support.folder_contents import contents, names
from support.programs import smtool
from support.trainer import save, shows_step, weights


@pytest.fixture
def run(tmp_path):
    for step in (9, 10):
        save(tmp_path / f"run/ckpt-{step}", step)
    save(tmp_path / "run/best/ckpt-3", 3)
    save(tmp_path / "run/ckpt-11_temp/part-00000-of-00001", 11)
    return tmp_path / "run"


def test_ls_lists_models_folders_and_latest(run):
    assert smtool("ls", "-o", "all", run).stdout.split() == ["best", "ckpt-10", "ckpt-9", "latest"]
    assert smtool("ls", "-o", "all", run, "best").stdout.split() == ["ckpt-3"]


def test_ls_shows_each_model_as_it_is_alone(run):
    assert smtool("ls", "-lR", "-o", "all", run, "ckpt-9").data == smtool("ls", "-lR", run / "ckpt-9").data


def test_cat_reads_across_models_and_through_latest(run):
    paths = [f"{model}/variables/a/value.raw" for model in ("ckpt-9", "latest", "best/ckpt-3")]
    expected = b"".join(weights(step, "a").tobytes() for step in (9, 10, 3))
    assert smtool("cat", "-o", "all", run, *paths).data == expected


def test_cat_names_a_model_that_is_not_there(run):
    assert "ckpt-11" in smtool("cat", "-o", "all", run, "ckpt-11/summary.txt", status=2).stderr


def test_cp_copies_the_whole_run_with_latest_as_a_link(run, tmp_path):
    smtool("cp", "-o", "all", run, ".", tmp_path / "copy")
    smtool("cp", run / "ckpt-9", ".", tmp_path / "alone")
    assert names(tmp_path / "copy") == ["best", "ckpt-10", "ckpt-9", "latest"]
    assert os.readlink(tmp_path / "copy/latest") == "ckpt-10"
    assert shows_step(tmp_path / "copy/best/ckpt-3", 3)
    assert contents(tmp_path / "copy/ckpt-9") == contents(tmp_path / "alone")


def test_cp_carries_on_past_a_damaged_model(run, tmp_path):
    flip_byte(run / "ckpt-10.data-00000-of-00002", 0)
    assert "ckpt-10" in smtool("cp", "-o", "all", run, ".", tmp_path / "copy", status=1).stderr
    assert names(tmp_path / "copy/ckpt-10/npy") == ["b.npy", "c.npy", "d.npy"]
    assert shows_step(tmp_path / "copy/ckpt-9", 9)


@pytest.mark.parametrize("command, operands", [("show", 1), ("diff", 2)])
def test_commands_for_one_model_refuse_it(run, command, operands):
    assert "-o all" in smtool(command, "-o", "all", *[run] * operands, status=2).stderr
