"""smtool edit: it deletes only a model, and shows nothing to anyone who could not see it before."""
import os
import stat

import numpy as np
import pytest

from support.archives import files_of, write, zip_of
from support.editing import array, edit
from support.folder_contents import contents, names
from support.graph import graph_def, node
from support.programs import smtool
from support.saved_model import meta_graph, write_saved_model


def model_of(folder, value):
    return write_saved_model(folder, meta_graph(graph_def([node("w", "VarHandleOp")])),
                             variables={"w": np.float32([value])}, files={"assets/words.txt": b"one"})


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def model(tmp_path):
    return model_of(tmp_path / "model", 1)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.parametrize("stranger", [".git/HEAD", "notes.txt", "checkpoints/best.pt", "variables/old.index",
                                      "assets/.git/HEAD", "2/saved_model.pb"])
def test_force_spares_a_folder_that_holds_more_than_a_saved_model(model, out, stranger):
    write(model_of(out, 2) / stranger, b"precious")
    before = contents(out)
    assert "other than a SavedModel" in edit(model, f"{out}/", "--force", status=2).stderr
    assert contents(out) == before


def test_force_replaces_all_that_tensorflow_wrote(model, out):
    model_of(out, 2)
    for name in "fingerprint.pb", "keras_metadata.pb", "assets/old.txt", "assets.extra/warmup":
        write(out / name, b"old")
    edit(model, f"{out}/", "--force")
    assert contents(out).keys() == contents(model).keys() and array(out, "w") == 1


@pytest.mark.parametrize("within", ["copy/", "assets/copy/", "new/folders/copy/"])
def test_a_copy_is_not_written_into_its_source(model, within):
    before = contents(model)
    assert "lies within" in edit(model, f"{model}/{within}", status=2).stderr
    assert contents(model) == before


@pytest.mark.parametrize("link", ["assets/vocabulary.txt", "extra"])
@pytest.mark.parametrize("target", ["private", "private/key"])
def test_a_link_out_of_the_model_stays_a_link(model, out, tmp_path, link, target):
    write(tmp_path / "private/key", b"secret")
    (model / link).symlink_to(os.path.relpath(tmp_path / target, (model / link).parent))
    assert "stays a link" in edit(model, f"{out}/").stderr
    assert (out / link).is_symlink() and (out / link).resolve() == tmp_path / target
    assert b"secret" not in contents(out).values()


def test_a_link_within_the_model_is_copied_as_its_file(model, out):
    (model / "assets/same.txt").symlink_to("words.txt")
    edit(model, f"{out}/")
    assert contents(out)["assets/same.txt"] == b"one"


def test_a_private_file_of_the_source_stays_private(model, out):
    (model / "assets/words.txt").chmod(0o600)
    edit(model, f"{out}/")
    assert mode_of(out / "assets/words.txt") == 0o600
    assert mode_of(out / "saved_model.pb") == 0o644


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644])
@pytest.mark.parametrize("is_zipped", [False, True])
def test_so_do_private_weights_in_any_copy(model, out, tmp_path, mode, is_zipped):
    source = write(tmp_path / "m.zip", zip_of(files_of(model))) if is_zipped else model
    (source if is_zipped else model / "variables/variables.data-00000-of-00001").chmod(mode)
    for name in "ckpt", "a.npz", "saved/":
        edit(source, f"{out}/{name}")
    smtool("cp", source, "npy/w.npy", out)
    for name in "ckpt.data-00000-of-00001", "a.npz", "saved/variables/variables.data-00000-of-00001", "w.npy":
        assert mode_of(out / name) == mode


@pytest.mark.parametrize("name", ["ckpt", "a.safetensors", "a.npz", "saved/"])
def test_force_keeps_a_private_copy_private(model, out, name):
    edit(model, f"{out}/{name}")
    for path in out.rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)
    edit(model, f"{out}/{name}", "--force")
    assert {mode_of(path) & 0o077 for path in out.rglob("*")} == {0}


def test_a_cut_archive_is_not_copied_as_a_whole_folder(model, out, tmp_path):
    packed = zip_of(files_of(model) | {"assets/last.txt": os.urandom(5000)})
    edit(write(tmp_path / "cut.zip", packed[:-3000]), f"{out}/", status=1)
    assert "out" not in names(tmp_path)
