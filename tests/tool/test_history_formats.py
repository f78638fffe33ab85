"""smtool history on runs in other formats than TensorFlow's."""
import json
import os
import zipfile

import numpy as np
import pytest

from support.archives import files_of, gzip_of, tar_of, write, zip_of
from support.bundle import flip_byte, write_bundle
from support.programs import smtool


def weights(step):
    return {"frozen": np.float32([3, 4]), "tuned": np.full(50_000, step, np.float32)}


def save(path, step):
    """Writes the format that the path's ending names."""
    path.parent.mkdir(parents=True, exist_ok=True)
    smtool("edit", write_bundle(path.parent / ".draft/model", weights(step)), path)
    return path


def history(*arguments):
    return json.loads(smtool("history", "--json", *arguments).data)


@pytest.mark.parametrize("ending", ["safetensors", "npz"])
@pytest.mark.parametrize("size", [0, 3, 100_000])
def test_a_half_written_file_is_named_and_skipped(tmp_path, ending, size):
    names = [save(tmp_path / f"epoch-{step}.{ending}", step).name for step in (4, 5, 10)]
    os.truncate(tmp_path / names[1], size)
    report = history(tmp_path)
    assert (report["checkpoints"], report["unchanged"]) == (names[::2], ["frozen"])
    assert [entry["checkpoint"] for entry in report["skipped"]] == [names[1]]
    assert report["largest_drift"] == {"checkpoint": names[2], "name": "tuned", "drift": 1.5}


def test_formats_may_be_mixed(tmp_path):
    report = history(write_bundle(tmp_path / "start", weights(1)), save(tmp_path / "middle.npz", 2),
                     save(tmp_path / "end.safetensors", 8))
    assert (report["largest_drift"]["drift"], report["unchanged"]) == (3, ["frozen"])


def test_a_run_may_lie_in_an_archive(tmp_path):
    for step in (2, 10):
        write_bundle(tmp_path / f"run/ckpt-{step}", weights(step))
    report = history(write(tmp_path / "run.tgz", gzip_of(tar_of(files_of(tmp_path / "run")))))
    assert report["largest_drift"] == {"checkpoint": "ckpt-10", "name": "tuned", "drift": 4}


def test_a_checksum_that_covers_more_than_the_weights_is_verified(tmp_path):
    files = {}
    for step in (1, 2, 3):
        model = write_bundle(tmp_path / "model", weights(step) | {"tuned/Adam": np.zeros(100_000)})
        files[f"{step}.safetensors"] = smtool("cat", model, "export/variables.safetensors").data
    archive = write(tmp_path / "run.zip", zip_of(files, zipfile.ZIP_STORED))
    flip_byte(archive, archive.read_bytes().index(np.float32([2] * 9).tobytes()) + 3)
    assert [entry["checkpoint"] for entry in history(archive)["skipped"]] == ["2.safetensors"]


def test_a_folder_for_each_step_may_hold_more_than_the_model(tmp_path):
    folders = [save(tmp_path / f"step-{step}/model.safetensors", step).parent for step in (10, 5)]
    for folder in folders:
        np.savez(folder / "random.npz", state=[np.nan])
    assert history(tmp_path)["checkpoints"] == ["step-5/model.safetensors", "step-10/model.safetensors"]
    assert history(*folders)["largest_drift"] == {"checkpoint": str(folders[0]), "name": "tuned", "drift": 1}
    save(folders[0] / "average.safetensors", 7)
    assert "name one of them" in smtool("history", *folders, status=2).stderr
