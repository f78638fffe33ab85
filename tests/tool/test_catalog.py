"""What a folder opens, and what -o all finds in it, whatever the formats."""
import ctypes
import os
import select
import shutil
import socket

import numpy as np
import pytest

from support.archives import files_of, tar_of, write, zip_of
from support.bundle import write_bundle
from support.fixtures import FIXTURES, copy_fixture
from support.programs import smtool
from support.tree_reading import cat, cat_array, ls, numpy_save, summary

IN_OPEN = 0x20


def write_npz(path, value):
    return write(path, zip_of({"w.npy": numpy_save(np.array(value))}))


def value_in(model):
    return cat_array(model, "npy/w.npy").item()


def run_of(folder):
    return ls(folder, "", "-o", "all")


def latest_of(folder):
    return np.frombuffer(smtool("cat", "-o", "all", folder, "latest/variables/w/value.raw").data, np.int64)


@pytest.mark.parametrize("name", ["many-signatures", "twin-tf2", "v1-single-file", "v1-sharded", "frozen",
                                  "session-bundle"])
def test_only_model_at_any_depth(tmp_path, name):
    copy_fixture(name, tmp_path / "a/b/c/d")
    write(tmp_path / "a/README", b"about")
    write(tmp_path / "a/mean.npy", numpy_save(np.zeros(3)))
    write(tmp_path / "backup.tar", tar_of({"x": b""}))
    assert cat(tmp_path, "variables.tsv") == cat(FIXTURES / name, "variables.tsv")


@pytest.mark.parametrize("name", ["weights.npz", "weights", "last.ckpt", "weights.txt", "weights.index"])
def test_only_model_by_its_content(tmp_path, name):
    write_npz(tmp_path / "out" / name, 7)
    assert value_in(tmp_path) == 7


def test_tensorflow_model_wins_over_others(tmp_path):
    write_bundle(tmp_path / "ckpt", {"w": 1})
    write_npz(tmp_path / "weights.npz", 2)
    assert value_in(tmp_path) == 1


def test_link_to_the_only_model_is_no_second_one(tmp_path):
    write_npz(tmp_path / "epoch-3.npz", 3)
    (tmp_path / "best.npz").symlink_to("epoch-3.npz")
    assert value_in(tmp_path) == 3


def test_several_models_are_listed(tmp_path):
    write_npz(tmp_path / "a.npz", 1)
    copy_fixture("twin-tf2", tmp_path / "old")
    message = smtool("info", tmp_path, status=2).stderr
    assert all(phrase in message for phrase in ("a.npz", "old/twin-tf2/ckpt", "-o all"))


def test_lone_array_or_archive_opens_where_there_is_no_model(tmp_path):
    write(tmp_path / "a/x.npy", numpy_save(np.array(5)))
    write(tmp_path / "b/output/model.tar", tar_of(files_of(FIXTURES / "frozen")))
    assert cat_array(tmp_path / "a", "npy/array.npy") == 5
    assert summary(tmp_path / "b")["format"] == "graph_def"


@pytest.mark.parametrize("content, phrase", [
    (b"tjgg" + bytes(60), "GGML"), (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull")])
def test_unread_model_below_is_named(tmp_path, content, phrase):
    write(tmp_path / "config.json", b"{}")
    write(tmp_path / "q4/model.bin", content)
    message = smtool("info", tmp_path, status=2).stderr
    assert "q4/model.bin" in message and phrase in message


def test_other_files_do_not_hide_a_graph(tmp_path):
    shutil.copy(FIXTURES / "frozen/model.pb", tmp_path)
    write(tmp_path / "faiss.index", b"vectors")
    for number in range(600):
        write(tmp_path / f"a{number}", b"x")
    assert summary(tmp_path)["format"] == "graph_def"


@pytest.mark.parametrize("options", [(), ("-o", "all")])
def test_sockets_and_fifos_are_never_opened(tmp_path, monkeypatch, options):
    write_npz(tmp_path / "a.npz", 1)
    monkeypatch.chdir(tmp_path)
    os.mkfifo("pipe")
    libc = ctypes.CDLL(None)
    with socket.socket(socket.AF_UNIX) as control, open(libc.inotify_init1(0), "rb") as events:
        control.bind("control")
        assert libc.inotify_add_watch(events.fileno(), b"pipe", IN_OPEN) > 0
        smtool("ls", *options, tmp_path)
        assert select.select([events], [], [], 0)[0] == []


def test_run_of_files(tmp_path):
    for epoch in (9, 10):
        write_npz(tmp_path / f"epoch-{epoch}.npz", epoch)
    write_npz(tmp_path / "best.h5", 0)
    write_npz(tmp_path / "epoch-11.npz.tmp", 11)
    write(tmp_path / "mean.npy", numpy_save(np.zeros(3)))
    write(tmp_path / "old.tar", tar_of(files_of(FIXTURES / "frozen")))
    assert run_of(tmp_path) == ["best.h5", "epoch-10.npz", "epoch-9.npz", "latest"]
    assert latest_of(tmp_path) == 10


def test_latest_among_folders(tmp_path):
    for step in (500, 1000):
        write_npz(tmp_path / f"checkpoint-{step}/model.npz", step)
    assert latest_of(tmp_path) == 1000


def test_no_latest_where_no_step_decides(tmp_path):
    for name in ("best.npz", "last.npz"):
        write_npz(tmp_path / name, 0)
    assert run_of(tmp_path) == ["best.npz", "last.npz"]


def test_latest_stays_with_the_checkpoints(tmp_path):
    write_bundle(tmp_path / "ckpt-2", {"w": np.int64(2)})
    write_npz(tmp_path / "weights-9.npz", 9)
    shutil.copy(FIXTURES / "frozen-text/model.pbtxt", tmp_path / "graph.pbtxt")
    assert run_of(tmp_path) == ["ckpt-2", "latest", "weights-9.npz"]
    assert latest_of(tmp_path) == 2


def test_conversion_does_not_displace_its_saved_model(tmp_path):
    model = copy_fixture("many-signatures", tmp_path)
    write_npz(model / "converted/weights.npz", 1)
    assert ls(tmp_path, model.name, "-o", "all") == ls(model)
