"""Steps of a run that are empty, have lost their weights or are packed: none is passed over in silence."""
import json
import shutil

import numpy as np
import pytest

from support.archives import files_of, gzip_of, tar_of, write, zip_of
from support.findings import check, expect
from support.fixtures import FIXTURES
from support.hub import MARK, write_step, write_weights
from support.programs import smtool

DCP = next(FIXTURES.glob("dcp/*/.metadata")).parent


def history(run):
    return json.loads(smtool("history", "--json", run).data)


def skipped(run):
    return [entry["checkpoint"] for entry in history(run)["skipped"]]


def write_plain(path):
    write_weights(path, {"w": np.float32([1])})


@pytest.mark.parametrize("pattern, below, save", [
    ("{}", "", lambda path: shutil.copytree(DCP, path)),
    ("step-{}", "model", lambda path: shutil.copytree(DCP, path / "model")),
    ("runs/epoch_{}", "", lambda path: write_plain(path / "model.safetensors"))])
@pytest.mark.parametrize("lost", [8, 12])
def test_a_step_without_any_file(tmp_path, pattern, below, save, lost):
    for step in {4, 8, 12} - {lost}:
        save(tmp_path / pattern.format(step))
    name = pattern.format(lost)
    (tmp_path / name / below).mkdir(parents=True)
    [finding] = check("-o", "all", tmp_path, status=1)
    assert finding["file"] == str(tmp_path / name) and "holds no file" in finding["message"]
    assert skipped(tmp_path) == [name]
    assert f"cannot average {name}" in smtool("info", "-o", "average", tmp_path, status=2).stderr


def test_the_only_sound_step_is_not_taken_in_silence(tmp_path):
    shutil.copytree(DCP, tmp_path / "step-1")
    (tmp_path / "step-2").mkdir()
    assert "step-2 holds no file" in smtool("check", tmp_path).stderr


def test_other_empty_folders_are_no_steps(tmp_path):
    write_plain(tmp_path / "version_0/checkpoints/epoch=1.safetensors")
    write_plain(tmp_path / "step-1/model.safetensors")
    write_plain(tmp_path / "steps100_seed1/model.safetensors")
    write(tmp_path / "step-2/notes.txt", b"")
    for name in ("version_1/checkpoints", "version_2", "logs", "step-1/samples", "steps100_seed2"):
        (tmp_path / name).mkdir(parents=True)
    assert check("-o", "all", tmp_path, status=0) == []


def test_a_step_that_has_all_but_its_weights(tmp_path):
    for step in (4, 8, 12, 16):
        write_step(tmp_path, step)
    (tmp_path / "checkpoint-8/model.safetensors").unlink()
    expect(check("-o", "all", tmp_path, status=1), "error", "damaged", "checkpoint-8")
    assert skipped(tmp_path) == ["checkpoint-8"]
    assert "lost its weights" in smtool("info", "-o", "average=3", tmp_path, status=2).stderr
    assert smtool("show", "-o", "average=2", tmp_path, f"{MARK}[0]").stdout == "14.0\n"


def pack(step, ending):
    files = files_of(step)
    content = zip_of(files) if ending == "zip" else gzip_of(tar_of(files))
    return write(step.with_name(f"{step.name}.{ending}"), content)


@pytest.mark.parametrize("ending", ["tar.gz", "zip"])
@pytest.mark.parametrize("packed", [(4, 8, 12), (4, 8), (8,)])
def test_packed_steps_belong_to_the_run(tmp_path, ending, packed):
    for step in (4, 8, 12):
        folder = write_step(tmp_path, step)
        if step in packed:
            pack(folder, ending)
            shutil.rmtree(folder)
    assert history(tmp_path)["checkpoints"] == [
        f"checkpoint-{step}.{ending}" if step in packed else f"checkpoint-{step}/model.safetensors"
        for step in (4, 8, 12)]
    assert smtool("show", "-o", "average", tmp_path, f"{MARK}[0]").stdout == "8.0\n"


def test_a_step_that_is_there_both_ways_counts_once(tmp_path):
    pack(write_step(tmp_path, 4), "zip")
    write_step(tmp_path, 8)
    write(tmp_path / "data-1.zip", zip_of({"a.txt": b"a"}))
    report = history(tmp_path)
    assert (len(report["checkpoints"]), report["skipped"]) == (2, [])


@pytest.mark.parametrize("backup", ["checkpoint-4 (1).zip", "checkpoint_4.zip", "checkpoint-4-20260101.zip"])
def test_a_backup_does_not_weigh_twice_in_the_mean(tmp_path, backup):
    pack(write_step(tmp_path, 4), "zip").rename(tmp_path / backup)
    write_step(tmp_path, 8)
    assert smtool("show", "-o", "average", tmp_path, f"{MARK}[0]").stdout == "6.0\n"


def test_a_step_that_is_packed_twice_counts_once(tmp_path):
    for step in (4, 8, 12):
        write_step(tmp_path, step)
    for ending in ("zip", "tar.gz"):
        pack(tmp_path / "checkpoint-4", ending)
    shutil.rmtree(tmp_path / "checkpoint-4")
    assert smtool("show", "-o", "average", tmp_path, f"{MARK}[0]").stdout == "8.0\n"


def test_an_archive_without_a_model_is_no_step(tmp_path):
    for step in (100, 200):
        write_plain(tmp_path / f"{step}/model.safetensors")
    write(tmp_path / "20260101.tar.gz", gzip_of(tar_of({"train.py": b"pass"})))
    assert skipped(tmp_path) == []


def test_an_archive_of_several_models_is_a_skipped_step(tmp_path):
    for step in (1, 2, 3):
        for part in ("generator", "critic"):
            write_plain(tmp_path / f"epoch_{step}/{part}.safetensors")
    pack(tmp_path / "epoch_1", "zip")
    shutil.rmtree(tmp_path / "epoch_1")
    assert skipped(tmp_path) == ["epoch_1.zip"]


def test_a_cut_archive_is_a_skipped_step(tmp_path):
    for step in (4, 8, 12):
        pack(write_step(tmp_path, step), "tar.gz")
        shutil.rmtree(tmp_path / f"checkpoint-{step}")
    archive = tmp_path / "checkpoint-8.tar.gz"
    write(archive, archive.read_bytes()[:100])
    assert skipped(tmp_path) == [archive.name]


def test_checking_all_says_that_it_leaves_archives_out(tmp_path):
    archive = pack(write_step(tmp_path, 4), "zip")
    assert f"left out {archive}" in smtool("check", "-o", "all", tmp_path).stderr
    shutil.rmtree(tmp_path / "checkpoint-4")
    assert f"try {archive}" in smtool("check", "-o", "all", tmp_path, status=2).stderr
