"""`checkpoint` files, as programs and people save them."""
import codecs
import shutil

import pytest

from support.bundle import write_bundle
from support.programs import smtool
from support.state_file import write_state_file
from support.tree_reading import cat_array

STATE = b'model_checkpoint_path: "ckpt-1"\nall_model_checkpoint_paths: "ckpt-1"\n'


@pytest.fixture
def run(tmp_path):
    """Step 2 is what ignoring the state file would give."""
    for step in (1, 2):
        write_bundle(tmp_path / f"run/ckpt-{step}", {"w": step})
    return tmp_path / "run"


def step_of(model):
    return cat_array(model, "npy/w.npy").item()


READABLE = {
    "plain": STATE,
    "crlf": STATE.replace(b"\n", b"\r\n"),
    "bom": codecs.BOM_UTF8 + STATE,
    "no-final-newline": STATE.strip(),
    "comments": b'# model_checkpoint_path: "ckpt-2"\n\n' + STATE,
    "single-quotes": STATE.replace(b'"', b"'"),
    "last-wins": b'model_checkpoint_path: "ckpt-2"\n' + STATE,
    "timestamp-first": b"last_preserved_timestamp: 1.7e9\n" + STATE,
    "unknown-field": STATE + b"later { x: 1 }\n",
    "gone-absolute": STATE.replace(b'"c', b'"/home/gone/run/c'),
    "relative-to-the-trainer": STATE.replace(b'"c', b'"./logs/run/c'),
    "windows": STATE.replace(b'"c', rb'"C:\\Users\\me\\run\\c'),
    "windows-mixed": STATE.replace(b'"c', rb'"D:/models\\c'),
    "bucket": STATE.replace(b'"c', b'"gs://bucket/run/c'),
}


@pytest.mark.parametrize("form", READABLE)
def test_readable(run, form):
    (run / "checkpoint").write_bytes(READABLE[form])
    assert step_of(run) == step_of(run / "checkpoint") == 1
    assert "ckpt-1" in smtool("info", run).stderr


@pytest.mark.parametrize("content, phrase", [
    (b"", "empty"), (STATE[:28], "line 1"), (b'model_checkpoint_path: ""\n', "names no checkpoint"),
    (STATE.decode().encode("utf-16"), "UTF-16"), (STATE.replace(b"-1", b"-7"), "ckpt-7")],
    ids=["empty", "truncated", "no-path", "utf-16", "deleted-step"])
def test_unusable_file_is_explained_and_the_highest_step_taken(run, content, phrase):
    (run / "checkpoint").write_bytes(content)
    assert step_of(run) == 2
    message = smtool("info", run).stderr.replace(str(run), "")
    assert "/checkpoint" in message and phrase in message and "ckpt-2" in message


@pytest.mark.parametrize("spelled, name", [(r"caf\303\251", "café"), ("café", "café"), (r"a\"b\'", "a\"b'"),
                                           (r"a\\b", "a\\b")])
def test_escaped_names(run, spelled, name):
    write_bundle(run / name, {"w": 0})
    write_state_file(run, spelled)
    assert step_of(run) == 0


def test_copied_run_never_shows_the_original(run, tmp_path):
    write_state_file(run, str(run / "ckpt-1"))
    copy = shutil.copytree(run, tmp_path / "copy")
    write_bundle(copy / "ckpt-1", {"w": 10})
    write_bundle(copy / "ckpt-2", {"w": 20})
    assert step_of(copy) == 10
    (copy / "ckpt-1.index").unlink()
    assert step_of(copy) == 20


@pytest.mark.parametrize("recorded", ["best/ckpt-1", "./best/ckpt-1", "/gone/run/best/ckpt-1",
                                      "run/best/ckpt-1", r"C:\\run\\best\\ckpt-1"])
def test_folder_below_wins_over_the_name_beside(run, recorded):
    write_bundle(run / "best/ckpt-1", {"w": 7})
    write_state_file(run, recorded)
    assert step_of(run) == 7


def test_run_that_was_copied_upwards_never_shows_the_original(run, tmp_path):
    write_state_file(run, str(run / "ckpt-1"))
    shutil.copy(run / "checkpoint", tmp_path)
    write_bundle(tmp_path / "ckpt-1", {"w": 10})
    assert step_of(tmp_path) == 10


@pytest.mark.parametrize("absolute", [False, True])
def test_path_to_another_folder(run, tmp_path, absolute):
    (tmp_path / "pointer").mkdir()
    write_state_file(tmp_path / "pointer", str(run / "ckpt-1") if absolute else "../run/ckpt-1")
    assert step_of(tmp_path / "pointer") == 1


@pytest.mark.parametrize("recorded", [".", "./", "/gone/run/"])
def test_empty_prefix(run, recorded):
    for path in list(run.glob("ckpt-1.*")):
        path.rename(run / path.suffix)
    write_state_file(run, recorded)
    assert step_of(run) == 1


def test_state_file_under_another_name(run):
    (run / "best").write_bytes(STATE)
    assert step_of(run / "best") == 1


def test_state_file_without_checkpoints(tmp_path):
    (tmp_path / "checkpoint").write_bytes(STATE)
    assert "ckpt-1" in smtool("info", tmp_path, status=2).stderr
