"""smtool cp: where things go, what it leaves alone, and what is left after a failure."""
import contextlib
import io
import os
import resource
import shutil
import signal
import stat
import subprocess

import numpy as np
import pytest

from support.bundle import Bundle, write_bundle
from support.fixtures import FIXTURES, copy_fixture
from support.folder_contents import contents, names
from support.graph import const, graph_def
from support.polling import eventually
from support.process_facts import held_files
from support.programs import BUILD, require_no_sanitizer_report, smtool
from support.tensor import Sparse

MIB = 1 << 20
TENSORS = {"dense/kernel": np.arange(12, dtype=np.float32).reshape(3, 4), "step": np.int64(7)}


def npy(array):
    out = io.BytesIO()
    np.save(out, array)
    return out.getvalue()


NPY_TREE = {"dense": None, **{f"{key}.npy": npy(value) for key, value in TENSORS.items()}}


@pytest.fixture
def model(tmp_path):
    return write_bundle(tmp_path / "source/ckpt", TENSORS)


@pytest.fixture
def large_model(tmp_path):
    return write_bundle(tmp_path / "source/ckpt", {"large": Sparse("uint8", [9 * MIB + 1], {9 * MIB: b"z"})})


@pytest.fixture
def outside(tmp_path):
    """A folder that no copy may touch."""
    folder = tmp_path / "outside"
    folder.mkdir()
    (folder / "precious").write_bytes(b"precious")
    yield folder
    assert contents(folder) == {"precious": b"precious"}


@pytest.mark.parametrize("target, name", [(".", "step.npy"), ("./", "step.npy"), ("new.npy", "new.npy")])
def test_a_file_goes_into_a_directory_or_takes_a_new_name(model, dest, target, name):
    result = smtool("cp", model, "npy/step.npy", target, cwd=dest)
    assert contents(dest) == {name: NPY_TREE["step.npy"]}
    assert (result.stdout, result.stderr) == ("", "")


@pytest.mark.parametrize("path, target, folder", [
    ("npy", ".", "npy"), ("npy/", ".", "npy"), ("/npy", ".", "npy"), ("npy/.", ".", "."),
    ("npy", "new", "new"), ("npy", "new/", "new")])
def test_a_subtree_goes_where_cp_r_would_put_it(model, dest, path, target, folder):
    smtool("cp", model, path, target, cwd=dest)
    assert contents(dest / folder) == NPY_TREE


def test_the_whole_tree_is_what_ls_lists_and_cat_prints(dest):
    source = FIXTURES / "many-signatures"
    smtool("cp", source, ".", dest)
    copied = contents(dest)
    assert sorted(copied) == sorted(smtool("ls", "-R", source).stdout.splitlines())
    assert copied["graph"] == "meta_graphs/serve"
    files = {path: data for path, data in copied.items() if isinstance(data, bytes)}
    assert b"".join(files.values()) == smtool("cat", source, *files).data


def test_copying_again_replaces_files_and_keeps_strangers(model, dest):
    smtool("cp", model, "npy", dest)
    (dest / "npy/step.npy").write_bytes(bytes(1000))
    (dest / "npy/notes").write_bytes(b"mine")
    smtool("cp", model, "npy", dest)
    assert contents(dest / "npy") == {**NPY_TREE, "notes": b"mine"}


@pytest.mark.parametrize("umask", [0o022, 0o077])
def test_copies_are_ordinary_files_under_the_umask(model, dest, umask):
    smtool("cp", model, "npy", dest, umask=umask)
    assert (dest / "npy").stat().st_mode == stat.S_IFDIR | 0o755 & ~umask
    assert (dest / "npy/step.npy").stat().st_mode == stat.S_IFREG | 0o644 & ~umask


@pytest.mark.threads
def test_a_file_copied_in_parts_is_whole(large_model, dest):
    smtool("cp", large_model, "variables/large/value.raw", dest)
    assert contents(dest) == {"value.raw": bytes(9 * MIB) + b"z"}


@pytest.mark.parametrize("path, target, culprit", [
    ("npy/absent.npy", ".", "absent"), ("npy/step.npy", "absent/", "absent"),
    ("npy", "absent/new", "absent"), ("npy/step.npy", "", "")])
def test_a_missing_path_or_folder_writes_nothing(model, dest, path, target, culprit):
    message = smtool("cp", model, path, target, cwd=dest, status=2).stderr
    assert message.startswith("smtool: ") and culprit in message
    assert names(dest) == []


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_only_a_file_is_replaced_by_a_file(model, dest, make):
    make(dest / "step.npy")
    assert "step.npy" in smtool("cp", model, "npy/step.npy", dest, status=2).stderr
    assert names(dest) == ["step.npy"] and not (dest / "step.npy").is_file()


def test_dest_itself_may_be_a_link_to_a_directory(model, dest, tmp_path):
    (tmp_path / "link").symlink_to(dest)
    smtool("cp", model, "npy", tmp_path / "link")
    assert contents(dest / "npy") == NPY_TREE


@pytest.mark.parametrize("planted", ["npy", "npy/dense"])
def test_a_link_where_a_directory_goes_is_not_followed(model, dest, outside, planted):
    (dest / planted).parent.mkdir(exist_ok=True)
    (dest / planted).symlink_to(outside)
    assert planted in smtool("cp", model, "npy", dest, status=2).stderr


@pytest.mark.parametrize("plant, target", [(os.symlink, "precious"), (os.symlink, "absent"),
                                           (os.symlink, "."), (os.link, "precious")])
def test_a_link_where_a_file_goes_is_replaced_and_not_written_through(model, dest, outside, plant, target):
    (dest / "npy").mkdir()
    plant(outside / target, dest / "npy/step.npy")
    smtool("cp", model, "npy", dest)
    assert contents(dest / "npy") == NPY_TREE


def test_keys_that_look_like_paths_stay_below_dest(tmp_path, dest, outside):
    keys = ["../../outside/precious", "../../outside/new", f"{outside}/precious", "..", "a/../../../b"]
    model = write_bundle(tmp_path / "source/ckpt", dict.fromkeys(keys, np.int8(1)))
    smtool("cp", model, ".", dest)
    assert len(list((dest / "npy").rglob("*.npy"))) == len(keys)
    assert names(tmp_path) == ["dest", "outside", "source"]


def test_dot_dot_in_the_path_does_not_climb_out_of_dest(model, dest, tmp_path):
    smtool("cp", model, "npy/dense/..", dest)
    assert contents(dest) == NPY_TREE
    assert names(tmp_path) == ["dest", "source"]


@pytest.mark.parametrize("victim", ["saved_model.pb", "fingerprint.pb", "variables/variables.index",
                                    "variables/variables.data-00000-of-00001"])
def test_a_file_of_the_model_is_never_replaced(tmp_path, victim):
    source = copy_fixture("many-signatures", tmp_path)
    assert victim in smtool("cp", source, "summary.txt", source / victim, status=2).stderr
    assert contents(source) == contents(FIXTURES / "many-signatures")


def test_copying_the_tree_into_the_model_spares_its_files(tmp_path):
    source = copy_fixture("many-signatures", tmp_path)
    inodes = {path: path.stat().st_ino for path in source.rglob("*")}
    smtool("cp", source, ".", source, status=2)
    assert {path: path.stat().st_ino for path in inodes} == inodes
    assert contents(source).items() >= contents(FIXTURES / "many-signatures").items()


def test_a_link_of_the_tree_never_replaces_the_model(dest):
    shutil.copy(FIXTURES / "frozen/model.pb", dest / "graph")
    smtool("cp", dest / "graph", ".", dest, status=None)
    assert contents(dest)["graph"] == (FIXTURES / "frozen/model.pb").read_bytes()


@pytest.mark.threads
@pytest.mark.parametrize("position", [0, -1])
def test_a_damaged_tensor_is_reported_and_left_out(tmp_path, dest, position):
    bundle = Bundle(tmp_path / "ckpt")
    entry = bundle.add("damaged", Sparse("uint8", [9 * MIB]))
    bundle.add("sound", np.int8(1))
    bundle.write()
    bundle.corrupt(entry, position)
    assert "damaged.npy" in smtool("cp", bundle.prefix, "npy/.", dest, status=1).stderr
    assert contents(dest) == {"sound.npy": npy(np.int8(1))}
    smtool("cp", bundle.prefix, "export/variables.safetensors", dest / "sound.npy", status=1)
    assert contents(dest) == {"sound.npy": npy(np.int8(1))}


def test_a_limit_on_file_size_leaves_the_earlier_file(large_model, dest):
    (dest / "large.npy").write_bytes(b"earlier")
    result = smtool("cp", large_model, "npy/.", dest, status=2,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5 * MIB, 5 * MIB)))
    assert "large.npy" in result.stderr and "File too large" in result.stderr
    assert contents(dest) == {"large.npy": b"earlier"}


def test_a_full_disk_leaves_nothing(large_model, tiny_disk):
    assert "No space left" in smtool("cp", large_model, "npy/.", tiny_disk, status=2).stderr
    assert names(tiny_disk) == []


@contextlib.contextmanager
def endless_copy(tmp_path, dest):
    """Runs once the copy has made a file. It reads terabytes before it has anything to write."""
    (tmp_path / "huge.pb").write_bytes(graph_def([const("huge", [1.0], "packed", shape=[1 << 44])]))
    command = [BUILD / "smtool", "cp", tmp_path / "huge.pb", "variables/huge/stats", dest]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        try:
            assert eventually(lambda: held_files(process.pid, dest))
            yield process
        finally:
            process.kill()
        require_no_sanitizer_report(process.stderr.read())


@pytest.mark.threads
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_ends_the_copy_and_leaves_nothing(tmp_path, dest, number):
    with endless_copy(tmp_path, dest) as process:
        process.send_signal(number)
        assert process.wait(30) == -number
    assert names(dest) == []


def test_even_sigkill_leaves_nothing(tmp_path, dest):
    with endless_copy(tmp_path, dest):
        pass
    assert names(dest) == []
