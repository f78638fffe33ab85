"""smtool cp never replaces a file of its source, and names what it could not read."""
import os
import shutil

import numpy as np
import pytest

from support.bundle import Bundle, write_bundle
from support.fixtures import FIXTURES, copy_fixture
from support.folder_contents import contents
from support.keras import write_unzipped_keras
from support.programs import smtool


def refuse(folder, *arguments):
    before = contents(folder)
    assert "own files" in smtool("cp", *arguments, status=2, cwd=folder).stderr
    assert contents(folder) == before


@pytest.mark.parametrize("source", ["-o all run ckpt-8/summary.txt", "run summary.txt",
                                    "run/ckpt-8 summary.txt"])
@pytest.mark.parametrize("victim", ["ckpt-9.index", "ckpt-9.data-00000-of-00001", "checkpoint"])
def test_any_file_of_a_run(tmp_path, source, victim):
    shutil.copytree(FIXTURES / "training-run", tmp_path / "run")
    refuse(tmp_path, *source.split(), f"run/{victim}")


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_file_that_another_member_reads_through_a_link(tmp_path, link):
    write_bundle(tmp_path / "run/a/ckpt", {"w": [1]})
    write_bundle(tmp_path / "run/b/ckpt", {"w": [2]})
    os.rename(tmp_path / "run/b/ckpt.data-00000-of-00001", tmp_path / "blob")
    link(tmp_path / "blob", tmp_path / "run/b/ckpt.data-00000-of-00001")
    summary = next(path for path in smtool("ls", "-R", "-o", "all", tmp_path / "run").stdout.split()
                   if path.endswith("summary.txt"))
    refuse(tmp_path, "-o", "all", "run", summary, "blob")


def test_the_link_that_was_given(tmp_path):
    (tmp_path / "latest").symlink_to(copy_fixture("keras2-saved-model", tmp_path) / "saved_model.pb")
    refuse(tmp_path, "latest", "summary.txt", "latest")


@pytest.mark.parametrize("name", ["a.safetensors", "a.npz"])
def test_a_model_of_one_file(tmp_path, name):
    smtool("edit", FIXTURES / "twin-tf1", tmp_path / name)
    refuse(tmp_path, name, "export/weights.npz", name)


def test_an_asset_of_an_unzipped_keras_model(tmp_path):
    write_unzipped_keras(tmp_path / "m")
    refuse(tmp_path, "m", "summary.txt", "m/assets/words.txt")


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
@pytest.mark.parametrize("inside", ["", "/ckpt-8"])
def test_an_archive(tmp_path, kind, inside):
    name = os.path.basename(shutil.make_archive(tmp_path / "run", kind, FIXTURES / "training-run"))
    refuse(tmp_path, name + inside, "summary.txt", name)


def test_an_earlier_copy_within_the_source_is_replaced(tmp_path):
    run = copy_fixture("training-run", tmp_path)
    (run / "notes.txt").write_text("earlier")
    smtool("cp", "-o", "all", run, "ckpt-8/variables.tsv", run / "notes.txt")
    assert (run / "notes.txt").read_text().startswith("path\t")


@pytest.mark.parametrize("path", ["npy", "npy/", "npy/damaged.npy"])
def test_a_read_error_names_the_file_of_the_tree(tmp_path, path):
    bundle = Bundle(tmp_path / "ckpt")
    entry = bundle.add("damaged", np.int8(1))
    bundle.write()
    bundle.corrupt(entry)
    message = smtool("cp", bundle.prefix, path, tmp_path / "elsewhere", status=1).stderr
    assert "cannot read npy/damaged.npy: " in message and "elsewhere" not in message
